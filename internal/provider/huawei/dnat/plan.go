package dnat

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// ClassKey is the annotation that chooses between rules and a load balancer.
const ClassKey = "kubernetes.io/elb.class"

// anyProtocol takes every port of its EIP and of its target.
const anyProtocol = "ANY"

// slot is a public port.
type slot struct {
	protocol string
	port     int
}

func (s slot) String() string { return fmt.Sprintf("%s:%d", s.protocol, s.port) }

func slotOf(port corev1.ServicePort) slot {
	return slot{string(cmp.Or(port.Protocol, corev1.ProtocolTCP)), int(port.Port)}
}

func slotOfRule(r api.DNATRule) slot { return slot{strings.ToUpper(r.Protocol), r.ExternalPort} }

func (s slot) heldBy(r api.DNATRule) bool {
	theirs := slotOfRule(r)
	var low, high int
	if _, err := fmt.Sscanf(r.ExternalRange, "%d-%d", &low, &high); err != nil {
		low, high = theirs.port, theirs.port
	}
	return theirs.protocol == anyProtocol || theirs.protocol == s.protocol && low <= s.port && s.port <= high
}

// planner makes one plan for one Service.
type planner struct {
	*DNAT
	snapshot *cloud.Snapshot
	spec     *spec.Spec
	// notBefore bounds the age of listings, and listed is that of the rules.
	notBefore, listed time.Time

	// own holds the Service's rules, and gaps those that wait for their replacement, without an id.
	own, gaps   []api.DNATRule
	site        site
	description string
	// frozen plans only move rules to another node.
	frozen bool
	// unsure is set when a refusal rests on a listing.
	unsure bool

	plan   cloud.Plan
	wanted *firewall.Wanted
}

func (p *planner) block(reason cloud.Reason, format string, args ...any) {
	p.unsure = true
	p.plan.Report(cloud.Blocker(reason, format, args...))
}

func (p *planner) ensure(ctx context.Context) (err error) {
	p.frozen = setting.HasError(p.spec.Findings) || p.snapshot.Defaults == nil || p.spec.Class.V != spec.DNAT
	if p.description, err = describe(p.snapshot.Owner, p.legacyCluster); err != nil {
		p.frozen = true
		p.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "%v", err))
	}
	p.gaps = slices.DeleteFunc(p.project.gapsOf(p.snapshot.Owner.UID), func(gap api.DNATRule) bool {
		return slices.ContainsFunc(p.own, func(r api.DNATRule) bool { return slotOfRule(gap).heldBy(r) && !busy(r) }) || !p.frozen && !p.asksFor(gap)
	})
	if usable, err := p.locate(ctx); err != nil || !usable {
		return err
	}
	p.wanted = &firewall.Wanted{}
	spare := slices.Clone(p.own)
	for _, port := range p.snapshot.Service.Spec.Ports {
		rule := p.ruleFor(port, spare)
		spare = slices.DeleteFunc(spare, func(r api.DNATRule) bool { return r.ID == rule.ID })
		if err := p.planPort(ctx, port, rule); err != nil {
			return err
		}
	}
	if p.frozen {
		// These stay, so the way to them must too.
		for _, rule := range spare {
			p.open(rule.DNATFields)
		}
	} else {
		p.prune(spare, "the Service has no such port")
	}
	if address, err := netip.ParseAddr(p.site.address); err == nil && len(p.own) > 0 {
		p.plan.Addresses = []netip.Addr{address}
	}
	return nil
}

func (p *planner) asksFor(r api.DNATRule) bool {
	return slices.ContainsFunc(p.snapshot.Service.Spec.Ports, func(port corev1.ServicePort) bool { return slotOf(port) == slotOfRule(r) })
}

// ruleFor returns the rule of a port, or the zero value. A port that was renumbered takes over its old
// rule, which would otherwise hold the node port against it.
func (p *planner) ruleFor(port corev1.ServicePort, spare []api.DNATRule) api.DNATRule {
	var renumbered api.DNATRule
	for _, r := range slices.Concat(spare, p.gaps) {
		switch theirs := slotOfRule(r); {
		case r.EIPID != p.site.eipID:
		case theirs == slotOf(port):
			return r
		case !p.frozen && !p.asksFor(r) && theirs.protocol == slotOf(port).protocol && r.InternalPort == int(port.NodePort):
			renumbered = r
		}
	}
	return renumbered
}

func (p *planner) planPort(ctx context.Context, port corev1.ServicePort, rule api.DNATRule) error {
	if p.frozen && rule.EIPID == "" {
		return nil
	}
	if rule.ID != "" && rule.Status != active && !busy(rule) {
		p.block(cloud.ReasonUnusable, "DNAT rule %s for port %s is %s; check the EIP %s and the account's balance in the console", rule.ID, slotOf(port), rule.Status, p.site.address)
	}
	if busy(rule) || p.conflicts(port, rule) {
		p.open(rule.DNATFields)
		return nil
	}
	to, err := p.choose(ctx, port, rule)
	if to == nil {
		p.open(rule.DNATFields)
		return err
	}
	want := api.DNATFields{
		GatewayID: p.site.gatewayID, EIPID: p.site.eipID, Protocol: slotOf(port).protocol, ExternalPort: int(port.Port),
		PortID: to.nic, InternalPort: to.Port, Description: rule.Description,
	}
	if _, marked := ownerOf(rule.Description); !marked {
		want.Description = cmp.Or(p.description, rule.Description)
	}
	p.open(want)
	p.write(rule, want, to.Node.Name)
	return nil
}

// conflicts reports a rule other than the port's own that holds the port.
func (p *planner) conflicts(port corev1.ServicePort, own api.DNATRule) bool {
	s := slotOf(port)
	for _, r := range p.project.rules.Find(mirror.Under(p.site.eipID)) {
		if r.ID == own.ID || !s.heldBy(r) {
			continue
		}
		holder := "DNAT rule " + r.ID + ", which has no mark of Hawser's"
		if owner, ok := ownerOf(r.Description); ok {
			holder = fmt.Sprintf("the Service %s of cluster %s (DNAT rule %s)", owner, owner.Cluster, r.ID)
		}
		p.unsure = true
		p.plan.Report(cloud.Blocker(cloud.ReasonPortConflict, "port %s of %s is held by %s; choose another port or EIP, or remove the holder", s, p.site.address, holder).On(port))
		return true
	}
	return false
}

// open asks the firewall for a rule's path.
func (p *planner) open(f api.DNATFields) {
	if f.PortID != "" {
		p.wanted.Paths = append(p.wanted.Paths, pathOf(f))
	}
}

// pathOf is from anywhere, since the gateway keeps the client's address.
func pathOf(f api.DNATFields) firewall.Path {
	return firewall.Path{
		Protocol: firewall.Protocol(strings.ToLower(f.Protocol)), Port: f.InternalPort,
		From: netip.PrefixFrom(netip.IPv4Unspecified(), 0), NICs: []string{f.PortID},
	}
}

// write plans the steps that turn a rule, or the lack of one, into what is wanted.
func (p *planner) write(rule api.DNATRule, want api.DNATFields, node string) {
	lane := slot{want.Protocol, want.ExternalPort}.String()
	samePorts := rule.InternalPort == want.InternalPort && rule.ExternalPort == want.ExternalPort
	step := cloud.Step{
		Verb: cloud.Create, Resource: "DNAT rule " + lane, Lane: lane, Backends: samePorts,
		Changes: []cloud.Change{{Field: "target", To: node + ":" + strconv.Itoa(want.InternalPort)}},
		Apply:   func(ctx context.Context) error { return p.project.rules.Record(p.project.api.CreateRule(ctx, want)) },
	}
	switch {
	case rule.ID == "":
	case samePorts && rule.PortID == want.PortID:
		if rule.Description == want.Description || p.frozen || !p.project.api.CanUpdate() {
			return
		}
		step.Verb, step.Backends, step.Reason = cloud.Update, false, "adopted from cloud-provider-huaweicloud"
		step.Changes = []cloud.Change{{Field: "description", From: rule.Description, To: want.Description}}
		step.Apply = func(ctx context.Context) error { return p.project.update(ctx, rule.ID, want) }
	case p.project.api.CanUpdate():
		step.Verb, step.Disruptive = cloud.Update, true
		step.Apply = func(ctx context.Context) error { return p.project.update(ctx, rule.ID, want) }
	default:
		p.plan.Steps = append(p.plan.Steps, cloud.Step{
			Verb: cloud.Delete, Resource: "DNAT rule " + slotOfRule(rule).String(), Lane: lane, Backends: samePorts, Disruptive: true,
			Reason: "this cloud cannot change a rule, so it is replaced",
			Apply: func(ctx context.Context) error {
				uid := p.snapshot.Owner.UID
				p.project.setGaps(uid, append(p.project.gapsOf(uid), api.DNATRule{DNATFields: want, Address: p.site.address}))
				return p.project.delete(ctx, rule)
			},
		})
	}
	p.plan.Steps = append(p.plan.Steps, step)
}

// prune deletes rules, after all other steps have succeeded.
func (p *planner) prune(rules []api.DNATRule, reason string) {
	for _, rule := range rules {
		if busy(rule) {
			continue
		}
		p.plan.Lock = cmp.Or(p.plan.Lock, rule.GatewayID)
		p.plan.Steps = append(p.plan.Steps, cloud.Step{
			Verb: cloud.Delete, Resource: "DNAT rule " + slotOfRule(rule).String(), Reason: reason, Disruptive: true,
			Apply: func(ctx context.Context) error { return p.project.delete(ctx, rule) },
		})
	}
}
