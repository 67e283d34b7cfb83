package firewall

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// demand is what one Service needs of the group.
type demand struct {
	owner    cloud.Owner
	service  *corev1.Service
	nodes    cloud.NodeSet
	openings []opening
	nics     []string
	// unmatched is as in [Path].
	unmatched []netip.Addr
	// unknown leaves the rules as they are, except those for node ports that the Service gave up.
	unknown bool
	// followsPods is as in [Wanted].
	followsPods bool
	release     bool
	// notBefore is that of the snapshot.
	notBefore time.Time
	// automatic is set if the Service did not ask for the rules, and servesMeanwhile if its ports answer without them.
	automatic, servesMeanwhile bool
}

// held returns the openings that the Service has a rule or a claim for.
func (d *demand) held(rules []rule) (held []opening) {
	claimed := map[string]bool{}
	for _, r := range rules {
		claimed[r.needs] = claimed[r.needs] || r.holder == d.owner.UID
	}
	for _, r := range rules {
		if r.needs == "" && (r.holder == d.owner.UID || claimed[r.opening.String()]) {
			held = append(held, r.opening)
		}
	}
	return held
}

// narrow cuts the demand down to the sources that the Service admits already.
func (d *demand) narrow(held []opening) {
	within := func(inner, outer netip.Prefix) bool { return outer.Bits() <= inner.Bits() && outer.Overlaps(inner) }
	var common []opening
	for _, want := range d.openings {
		if slices.ContainsFunc(held, func(has opening) bool { return within(want.from, has.from) }) {
			common = append(common, want)
			continue
		}
		for _, has := range held {
			if within(has.from, want.from) {
				common = append(common, opening{want.protocol, want.port, has.from})
			}
		}
	}
	d.openings = common
	d.add(nil)
}

func (d *demand) add(paths []Path) {
	for _, path := range paths {
		d.openings = append(d.openings, path.opening())
		d.nics = append(d.nics, path.NICs...)
		d.unmatched = append(d.unmatched, path.Unmatched...)
	}
	slices.SortFunc(d.openings, func(a, b opening) int { return strings.Compare(a.String(), b.String()) })
	slices.Sort(d.nics)
	d.openings, d.nics = slices.Compact(d.openings), slices.Compact(d.nics)
}

// reaches reports whether the Service's packets go to the interface.
func (d *demand) reaches(port api.SecuredPort) bool {
	for _, fixed := range port.FixedIPs {
		ip, _ := netip.ParseAddr(fixed.Address)
		if slices.Contains(d.unmatched, ip) {
			return true
		}
	}
	return slices.Contains(d.nics, port.ID)
}

// exclusive reports whether Kubernetes has given the opening's port to this Service alone.
func (d *demand) exclusive(o opening) bool {
	s := d.service.Spec
	return o.port != 0 && (o.port == int(s.HealthCheckNodePort) || slices.ContainsFunc(s.Ports, func(p corev1.ServicePort) bool { return int(p.NodePort) == o.port }))
}

func (d *demand) holds(rules []rule) bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return r.holder == d.owner.UID })
}

// missing returns the rules to create, with each claim ahead of its rule so that none is ever unaccounted for.
func (d *demand) missing(rules []rule) (create []api.SecurityRuleFields, names []string) {
	note := ""
	if d.automatic {
		note = automaticNote
	}
	for _, o := range d.openings {
		before := len(create)
		at := slices.IndexFunc(rules, func(r rule) bool { return r.opening == o })
		claimed := d.claims(rules, o)
		switch {
		case at >= 0 && rules[at].holder == d.owner.UID:
		case at < 0 && !claimed && d.exclusive(o):
			create = append(create, o.rule(d.owner.Mark()+note))
		case at < 0 && d.automatic:
			create = append(create, o.rule(clusterMark(d.owner.Cluster)+note))
		case d.automatic && rules[at].holder == "":
		default:
			if !claimed {
				create = append(create, o.claim(d.owner))
			}
			if at < 0 {
				create = append(create, o.rule(clusterMark(d.owner.Cluster)))
			}
		}
		if len(create) > before {
			names = append(names, o.String())
		}
	}
	return create, names
}

func (d *demand) wants(name string) bool {
	return slices.ContainsFunc(d.openings, func(o opening) bool { return o.String() == name })
}

func (d *demand) claimedByOthers(rules []rule, o opening) bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return r.needs == o.String() && r.holder != d.owner.UID })
}

func (d *demand) claims(rules []rule, o opening) bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return r.needs == o.String() && r.holder == d.owner.UID })
}

// served reports whether the group has any rule for the Service.
func (d *demand) served(rules []rule) bool {
	return d.holds(rules) || d.automatic && slices.ContainsFunc(rules, func(r rule) bool { return slices.Contains(d.openings, r.opening) })
}
