package firewall

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// desired is what one Service needs of a group.
type desired struct {
	*cloud.Snapshot
	flows []flow
	nics  []string
	// unknown keeps the existing rules, except those for node ports that the Service gave up.
	unknown bool
	// See [Path] and [Wanted].
	unmatched   []netip.Addr
	followsPods bool
	// automatic is set if the Service did not ask for the rules, and servesMeanwhile if its ports answer without them.
	automatic, servesMeanwhile bool
	// See [Wanted].
	formerOwner string
	moving      bool
}

// held returns the flows for which the Service has a rule or a claim.
func (d *desired) held(rules []rule) (held []flow) {
	claimed := sets.New[string]()
	for _, r := range rules {
		if d.owns(r) {
			claimed.Insert(r.claimOn)
		}
	}
	for _, r := range rules {
		if r.claimOn == "" && (d.owns(r) || claimed.Has(r.flow.String())) {
			held = append(held, r.flow)
		}
	}
	return held
}

// narrow drops the sources that the Service does not admit already.
func (d *desired) narrow(held []flow) {
	within := func(inner, outer netip.Prefix) bool { return outer.Bits() <= inner.Bits() && outer.Overlaps(inner) }
	var common []flow
	for _, want := range d.flows {
		if slices.ContainsFunc(held, func(has flow) bool { return within(want.from, has.from) }) {
			common = append(common, want)
			continue
		}
		for _, has := range held {
			if within(has.from, want.from) {
				common = append(common, flow{want.protocol, want.port, has.from})
			}
		}
	}
	d.flows = sortedFlows(common)
}

func (d *desired) add(paths []Path) {
	for _, path := range paths {
		d.flows = append(d.flows, path.flow())
		d.nics = append(d.nics, path.NICs...)
		d.unmatched = append(d.unmatched, path.Unmatched...)
	}
	slices.Sort(d.nics)
	d.flows, d.nics = sortedFlows(d.flows), slices.Compact(d.nics)
}

func sortedFlows(flows []flow) []flow {
	slices.SortFunc(flows, func(a, b flow) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(flows)
}

func (d *desired) reaches(port api.SecuredPort) bool {
	for _, fixed := range port.FixedIPs {
		ip, _ := netip.ParseAddr(fixed.Address)
		if slices.Contains(d.unmatched, ip) {
			return true
		}
	}
	return slices.Contains(d.nics, port.ID)
}

// hasNodePort reports whether the flow is to one of the Service's node ports, which no other Service can have.
func (d *desired) hasNodePort(o flow) bool {
	s := d.Service.Spec
	matches := func(p corev1.ServicePort) bool { return int(p.NodePort) == o.port }
	return o.port != 0 && (o.port == int(s.HealthCheckNodePort) || slices.ContainsFunc(s.Ports, matches))
}

func (d *desired) owns(r rule) bool { return r.uid == d.Owner.UID || d.inherits(r.uid) }

func (d *desired) holds(rules []rule) bool { return slices.ContainsFunc(rules, d.owns) }

// missing returns the rules to create. A claim comes before its shared rule, so that a crash leaves no rule unclaimed.
func (d *desired) missing(rules []rule) (create []api.SecurityRuleFields, names []string) {
	note := ""
	if d.automatic {
		note = automaticNote
	}
	for _, o := range d.flows {
		before := len(create)
		at := slices.IndexFunc(rules, func(r rule) bool { return r.flow == o })
		claimed := d.claims(rules, o)
		switch {
		case at >= 0 && d.owns(rules[at]):
		case at < 0 && !claimed && d.hasNodePort(o):
			create = append(create, o.rule(d.Owner.Mark()+note))
		case at < 0 && d.automatic:
			create = append(create, o.rule(clusterMark(d.Owner.Cluster)+note))
		case d.automatic && rules[at].uid == "":
		default:
			if !claimed {
				create = append(create, o.claim(d.Owner))
			}
			if at < 0 {
				create = append(create, o.rule(clusterMark(d.Owner.Cluster)))
			}
		}
		if len(create) > before {
			names = append(names, o.String())
		}
	}
	return create, names
}

func (d *desired) wants(name string) bool {
	return slices.ContainsFunc(d.flows, func(o flow) bool { return o.String() == name })
}

func (d *desired) claimedByOthers(rules []rule, o flow) bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return r.claimOn == o.String() && !d.owns(r) })
}

func (d *desired) claims(rules []rule, o flow) bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return r.claimOn == o.String() && d.owns(r) })
}

func (d *desired) served(rules []rule) bool {
	return d.holds(rules) || d.automatic && slices.ContainsFunc(rules, func(r rule) bool { return slices.Contains(d.flows, r.flow) })
}
