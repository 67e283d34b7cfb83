package dnat

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// ClassKey is the annotation that chooses between rules and a load balancer.
const ClassKey = "kubernetes.io/elb.class"

// These placements record where a Service's class came from, to tell a removed annotation from a changed default.
const (
	ByAnnotation = "class dnat, by annotation"
	byDefault    = "class dnat, by default"
)

const adoptedReason = "adopted from cloud-provider-huaweicloud"

// A rule with anyProtocol takes every port of its EIP and of its target.
const anyProtocol = "ANY"

type eipPort struct {
	protocol string
	port     int
}

func (s eipPort) String() string { return fmt.Sprintf("%s:%d", s.protocol, s.port) }

func portOf(port corev1.ServicePort) eipPort {
	return eipPort{string(cmp.Or(port.Protocol, corev1.ProtocolTCP)), int(port.Port)}
}

func portOfRule(r api.DNATRule) eipPort { return eipPort{strings.ToUpper(r.Protocol), r.ExternalPort} }

func (s eipPort) heldBy(r api.DNATRule) bool {
	theirs := portOfRule(r)
	var low, high int
	if _, err := fmt.Sscanf(r.ExternalRange, "%d-%d", &low, &high); err != nil {
		low, high = theirs.port, theirs.port
	}
	return theirs.protocol == anyProtocol || theirs.protocol == s.protocol && low <= s.port && s.port <= high
}

type planner struct {
	*DNAT
	snapshot          *cloud.Snapshot
	spec              *spec.Spec
	notBefore, listed time.Time

	// own holds the Service's rules. For toRecreate, whose rules have no id, see project.
	own, toRecreate []api.DNATRule
	frontend
	description string
	claimant    cloud.Claimant
	// transfer holds the notes that the Service's rules get. grantReason says why it may have another's.
	transfer    cloud.Transfer
	grantReason string
	// replaced has the ids of the former owner's rules that this plan deletes, on a cloud that cannot change one.
	replaced []string
	// writes holds the rules that the steps create or change, as they will be.
	writes []api.DNATFields
	// A frozen plan only closes ports and moves rules off failed nodes.
	frozen bool
	// blocked is set if a problem rests on a listing, so fresh reads must confirm it.
	blocked bool
	// needsGateway makes the plan wait for the listing of gateways, because it does more than move rules.
	needsGateway bool

	plan   cloud.Plan
	wanted *firewall.Wanted
}

func (p *planner) block(reason cloud.Reason, format string, args ...any) {
	p.blocked = true
	p.plan.Report(cloud.Blocker(reason, format, args...))
}

func (p *planner) faulty() bool {
	return p.spec.Invalid || p.snapshot.Defaults == nil || p.spec.Class.V != spec.DNAT
}

func (p *planner) ensure(ctx context.Context) (err error) {
	p.frozen = p.frozen || p.faulty()
	p.description, err = describe(p.snapshot.Owner, p.legacyCluster, p.transfer)
	if err != nil {
		p.frozen = true
		p.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "%v", err))
	}
	p.toRecreate = slices.DeleteFunc(p.project.toRecreateFor(p.snapshot.Owner.UID), func(next api.DNATRule) bool {
		isReplacement := func(r api.DNATRule) bool {
			_, mayGo := p.project.replacing.Get(r.ID)
			return portOfRule(next).heldBy(r) && !busy(r) && !mayGo
		}
		return slices.ContainsFunc(p.own, isReplacement) || !p.asksFor(next)
	})
	p.wanted = &firewall.Wanted{Isolated: true, Frozen: p.frozen, FollowsPods: p.spec.Members.Mode == backends.HostPorts, FormerOwner: p.transfer.From}
	switch {
	case p.frozen:
	case p.spec.Class.Source == setting.Annotation:
		p.plan.Placement = ByAnnotation
	default:
		p.plan.Placement = byDefault
	}
	usable, failure := p.locate(ctx)
	usable = usable && failure == nil
	spare := slices.Clone(p.own)
	for _, port := range p.snapshot.Service.Spec.Ports {
		if port.Protocol == corev1.ProtocolSCTP {
			continue
		}
		rule := p.ruleFor(port, spare)
		spare = slices.DeleteFunc(spare, func(r api.DNATRule) bool { return r.ID == rule.ID })
		if usable {
			failure = cmp.Or(failure, p.planPort(ctx, port, rule))
		} else {
			p.leave(port, rule)
		}
	}
	for _, rule := range spare {
		if p.frozen && p.asksFor(rule) {
			p.open(rule.DNATFields)
		} else {
			p.prune("the Service has no such port", rule)
		}
	}
	if address, err := netip.ParseAddr(p.address); err == nil && len(p.own) > 0 && usable {
		p.plan.Addresses = []netip.Addr{address}
	}
	// Closing a port needs no look-up, so do it even if one failed.
	if failure != nil && len(p.plan.Steps) > 0 {
		p.plan.Report(cloud.Warning(cloud.ReasonSyncFailed, "some rules stay as they are for now: %s", cloud.Describe(failure)))
		return nil
	}
	return failure
}

func (p *planner) asksFor(r api.DNATRule) bool {
	return slices.ContainsFunc(p.snapshot.Service.Spec.Ports, func(port corev1.ServicePort) bool { return portOf(port) == portOfRule(r) })
}

// ruleFor returns the rule of a port, or the zero value. A renumbered port reuses its old rule, which would otherwise occupy the node port.
func (p *planner) ruleFor(port corev1.ServicePort, spare []api.DNATRule) api.DNATRule {
	var renumbered api.DNATRule
	for _, r := range slices.Concat(spare, p.toRecreate) {
		switch theirs := portOfRule(r); {
		case r.EIPID != p.eipID:
		case theirs == portOf(port):
			return r
		case !p.frozen && !p.asksFor(r) && theirs.protocol == portOf(port).protocol && r.InternalPort == int(port.NodePort):
			renumbered = r
		}
	}
	return renumbered
}

func (p *planner) planPort(ctx context.Context, port corev1.ServicePort, rule api.DNATRule) error {
	if p.frozen && (rule.EIPID == "" || port.NodePort == 0 && p.mode(port, rule) != backends.HostPorts) {
		p.leave(port, rule)
		return nil
	}
	if rule.ID != "" && rule.Status != active && !busy(rule) {
		p.block(cloud.ReasonUnusable, "DNAT rule %s for port %s is %s; check the EIP %s and the account's balance in the console",
			rule.ID, portOf(port), rule.Status, p.address)
	}
	if busy(rule) || p.conflicts(port, rule) {
		p.leave(port, rule)
		return nil
	}
	to, err := p.choose(ctx, port, rule)
	if to == nil && err == nil && p.leadsToForeign(ctx, rule) {
		p.withdraw(rule)
		return nil
	}
	if to == nil {
		p.leave(port, rule)
		return err
	}
	want := p.fieldsFor(port)
	want.PortID, want.InternalPort, want.Description = to.nic, to.Port, rule.Description
	if !isMarked(rule) {
		want.Description = cmp.Or(p.description, rule.Description)
	}
	p.open(want)
	p.wanted.Ports = append(p.wanted.Ports, firewall.Port{ServicePort: port, Paths: []firewall.Path{pathOf(want)}})
	if rule.ID != "" && rule.InternalPort == want.InternalPort && (rule.PortID == want.PortID || !p.leadsToForeign(ctx, rule)) {
		// The old node serves until the rule has moved.
		p.open(rule.DNATFields)
	}
	steps := p.write(rule, want, to.Node.Name)
	if len(steps) > 0 {
		p.writes = append(p.writes, want)
	}
	followsPod := rule.ExternalPort == want.ExternalPort && p.mode(port, rule) == backends.HostPorts
	for _, step := range steps {
		step.Backends = step.Backends || followsPod && step.Reason != adoptedReason
		step.PortDown = step.Backends && !p.answers(ctx, port, rule)
		p.plan.Steps = append(p.plan.Steps, step)
	}
	return nil
}

// fieldsFor returns the public side of a port's rule.
func (p *planner) fieldsFor(port corev1.ServicePort) api.DNATFields {
	return api.DNATFields{GatewayID: p.gatewayID, EIPID: p.eipID, Protocol: portOf(port).protocol, ExternalPort: int(port.Port)}
}

// leave handles a port that cannot be planned. Its rule stays, unless it is for a port that the Service gave up,
// or leads to a node port that Kubernetes may give to another Service.
func (p *planner) leave(port corev1.ServicePort, rule api.DNATRule) {
	lostNodePort := rule.InternalPort != int(port.NodePort) && p.mode(port, rule) != backends.HostPorts
	switch {
	case rule.ID == "" && lostNodePort:
		// No rule forwards there, and another Service may have that node port by now.
	case rule.ID == "" || busy(rule):
		p.open(rule.DNATFields)
	case !p.asksFor(rule):
		p.prune("the Service has no such port", rule)
	case lostNodePort:
		want := rule.DNATFields
		want.InternalPort = int(port.NodePort)
		p.plan.Lock = cmp.Or(p.plan.Lock, rule.GatewayID)
		p.plan.Steps = append(p.plan.Steps, p.deleteForReplacement(rule, want, "the Service no longer has its node port"))
	default:
		p.open(rule.DNATFields)
	}
}

// withdraw deletes a rule that must leave its target and has no node to move to.
func (p *planner) withdraw(rule api.DNATRule) {
	want := rule.DNATFields
	want.PortID = ""
	step := p.deleteForReplacement(rule, want, "it leads to a machine that is no Node's in this cloud")
	step.Backends, step.PortDown = true, true
	p.plan.Steps = append(p.plan.Steps, step)
}

func (p *planner) conflicts(port corev1.ServicePort, own api.DNATRule) bool {
	s := portOf(port)
	for _, r := range p.project.rules.Find(mirror.Under(p.eipID)) {
		if r.ID == own.ID || slices.Contains(p.replaced, r.ID) || !s.heldBy(r) {
			continue
		}
		holder := "DNAT rule " + r.ID + ", which has no mark of Hawser's"
		if owner, ok := ownerOf(r.Description); owner.Unknown() {
			holder = "DNAT rule " + r.ID + ", which a later release of Hawser has marked"
		} else if ok {
			holder = fmt.Sprintf("the Service %s of cluster %s (DNAT rule %s)", owner, owner.Cluster, r.ID)
		}
		p.reportConflict(port, holder)
		return true
	}
	if own.EIPID != "" && portOfRule(own) == s {
		return false
	}
	// The port of a rule that was deleted for its replacement is free in the cloud, but it is still its Service's.
	for _, r := range p.project.toRecreateForOthers(p.snapshot.Owner.UID) {
		if r.EIPID == p.eipID && s.heldBy(r) {
			holder := "another Service"
			if owner, ok := ownerOf(r.Description); ok {
				holder = "the Service " + owner.String()
			}
			p.reportConflict(port, holder+", whose DNAT rule is being replaced")
			return true
		}
	}
	return false
}

func (p *planner) reportConflict(port corev1.ServicePort, holder string) {
	p.blocked = true
	p.plan.Report(cloud.Blocker(cloud.ReasonPortConflict,
		"port %s of %s is held by %s; choose another port or EIP, or remove the holder", portOf(port), p.address, holder).On(port))
}

// open asks the firewall to admit a rule's traffic. DNAT Services may not have source ranges, but any that are set still narrow it.
func (p *planner) open(f api.DNATFields) {
	if f.PortID == "" {
		return
	}
	path := pathOf(f)
	if len(p.spec.Access.Ranges) == 0 {
		p.wanted.Paths = append(p.wanted.Paths, path)
	}
	for _, source := range p.spec.Access.Ranges {
		path.From = source
		p.wanted.Paths = append(p.wanted.Paths, path)
	}
}

// pathOf admits any source, since the gateway keeps the client's address.
func pathOf(f api.DNATFields) firewall.Path {
	return firewall.Path{
		Protocol: firewall.Protocol(strings.ToLower(f.Protocol)), Port: f.InternalPort,
		From: netip.PrefixFrom(netip.IPv4Unspecified(), 0), NICs: []string{f.PortID},
	}
}
