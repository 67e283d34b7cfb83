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
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// ClassKey is the annotation that chooses between rules and a load balancer.
const ClassKey = "kubernetes.io/elb.class"

// These placements record where a Service's class came from, which tells a removed annotation from a changed default.
const (
	ByAnnotation = "class dnat, by annotation"
	byDefault    = "class dnat, by default"
)

const adopted = "adopted from cloud-provider-huaweicloud"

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
	// frozen plans only close ports, and keep the other rules on a node that answers.
	frozen bool
	// unsure is set when a refusal rests on a listing.
	unsure bool
	// needsGateway is set for a plan that does more than move rules, and so waits for the listing of gateways.
	needsGateway bool

	plan   cloud.Plan
	wanted *firewall.Wanted
}

func (p *planner) block(reason cloud.Reason, format string, args ...any) {
	p.unsure = true
	p.plan.Report(cloud.Blocker(reason, format, args...))
}

func (p *planner) ensure(ctx context.Context) (err error) {
	p.frozen = p.spec.Invalid || p.snapshot.Defaults == nil || p.spec.Class.V != spec.DNAT
	if p.description, err = describe(p.snapshot.Owner, p.legacyCluster); err != nil {
		p.frozen = true
		p.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "%v", err))
	}
	p.gaps = slices.DeleteFunc(p.project.gapsOf(p.snapshot.Owner.UID), func(gap api.DNATRule) bool {
		return slices.ContainsFunc(p.own, func(r api.DNATRule) bool { return slotOfRule(gap).heldBy(r) && !busy(r) }) || !p.asksFor(gap)
	})
	p.checkPredecessor()
	p.wanted = &firewall.Wanted{Isolated: true, Frozen: p.frozen, FollowsPods: p.spec.Members.Mode == backends.HostPorts}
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
	if address, err := netip.ParseAddr(p.site.address); err == nil && len(p.own) > 0 && usable {
		p.plan.Addresses = []netip.Addr{address}
	}
	// Closing a port needs no look-up, so it goes ahead of one that failed.
	if failure != nil && len(p.plan.Steps) > 0 {
		p.plan.Report(cloud.Warning(cloud.ReasonSyncFailed, "some rules stay as they are for now: %s", cloud.Describe(failure)))
		return nil
	}
	return failure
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
	if p.frozen && (rule.EIPID == "" || port.NodePort == 0 && p.mode(port, rule) != backends.HostPorts) {
		p.leave(port, rule)
		return nil
	}
	if rule.ID != "" && rule.Status != active && !busy(rule) {
		p.block(cloud.ReasonUnusable, "DNAT rule %s for port %s is %s; check the EIP %s and the account's balance in the console", rule.ID, slotOf(port), rule.Status, p.site.address)
	}
	if busy(rule) || p.conflicts(port, rule) {
		p.leave(port, rule)
		return nil
	}
	to, err := p.choose(ctx, port, rule)
	if to == nil && err == nil && p.barred(ctx, rule) {
		p.withdraw(rule)
		return nil
	}
	if to == nil {
		p.leave(port, rule)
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
	p.wanted.Ports = append(p.wanted.Ports, firewall.Port{ServicePort: port, Paths: []firewall.Path{pathOf(want)}})
	if rule.ID != "" && rule.InternalPort == want.InternalPort && (rule.PortID == want.PortID || !p.barred(ctx, rule)) {
		// The old node serves until the rule has moved.
		p.open(rule.DNATFields)
	}
	steps := p.write(rule, want, to.Node.Name)
	followsPod := rule.ExternalPort == want.ExternalPort && p.mode(port, rule) == backends.HostPorts
	for _, step := range steps {
		step.Backends = step.Backends || followsPod && step.Reason != adopted
		step.PortDown = step.Backends && !p.answers(ctx, port, rule)
		p.plan.Steps = append(p.plan.Steps, step)
	}
	return nil
}

// leave deals with the rule of a port that cannot be planned. The rule stays, unless it holds a port that
// the Service gave up, or leads to a node port that Kubernetes may give to another Service.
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

// withdraw deletes a rule that has no node to move to, and must not stay where it is.
func (p *planner) withdraw(rule api.DNATRule) {
	want := rule.DNATFields
	want.PortID = ""
	step := p.deleteForReplacement(rule, want, "it leads to a machine that is no Node's in this cloud")
	step.Backends, step.PortDown = true, true
	p.plan.Steps = append(p.plan.Steps, step)
}

// conflicts reports a rule other than the port's own that holds the port.
func (p *planner) conflicts(port corev1.ServicePort, own api.DNATRule) bool {
	s := slotOf(port)
	for _, r := range p.project.rules.Find(mirror.Under(p.site.eipID)) {
		if r.ID == own.ID || !s.heldBy(r) {
			continue
		}
		holder := "DNAT rule " + r.ID + ", which has no mark of Hawser's"
		if owner, ok := ownerOf(r.Description); owner.Unknown() {
			holder = "DNAT rule " + r.ID + ", which a later release of Hawser has marked"
		} else if ok {
			holder = fmt.Sprintf("the Service %s of cluster %s (DNAT rule %s)", owner, owner.Cluster, r.ID)
		}
		p.unsure = true
		p.plan.Report(cloud.Blocker(cloud.ReasonPortConflict, "port %s of %s is held by %s; choose another port or EIP, or remove the holder", s, p.site.address, holder).On(port))
		return true
	}
	return false
}

// open asks the firewall for a rule's path. Source ranges are refused, but narrow Hawser's own rules meanwhile.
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

// pathOf is from anywhere, since the gateway keeps the client's address.
func pathOf(f api.DNATFields) firewall.Path {
	return firewall.Path{
		Protocol: firewall.Protocol(strings.ToLower(f.Protocol)), Port: f.InternalPort,
		From: netip.PrefixFrom(netip.IPv4Unspecified(), 0), NICs: []string{f.PortID},
	}
}

// write returns the steps that turn a rule, or the lack of one, into what is wanted.
func (p *planner) write(rule api.DNATRule, want api.DNATFields, node string) []cloud.Step {
	resource := "DNAT rule " + slot{want.Protocol, want.ExternalPort}.String()
	samePorts := rule.InternalPort == want.InternalPort && rule.ExternalPort == want.ExternalPort
	step := cloud.Step{
		ID: cloud.StepID(resource), Verb: cloud.Create, Resource: resource, Backends: samePorts,
		Changes: []cloud.Change{{Field: "target", To: node + ":" + strconv.Itoa(want.InternalPort)}},
		Apply:   func(ctx context.Context) error { return p.project.rules.Record(p.project.api.CreateRule(ctx, want)) },
	}
	switch {
	case rule.ID == "":
	case samePorts && rule.PortID == want.PortID:
		if rule.Description == want.Description || p.frozen || !p.project.api.CanUpdate() {
			return nil
		}
		step.Verb, step.Backends, step.Reason = cloud.Update, false, adopted
		step.Changes = []cloud.Change{{Field: "description", From: rule.Description, To: want.Description}}
		step.Apply = func(ctx context.Context) error { return p.project.update(ctx, rule.ID, want) }
	case p.project.api.CanUpdate():
		step.Verb, step.Disruptive = cloud.Update, true
		step.Apply = func(ctx context.Context) error { return p.project.update(ctx, rule.ID, want) }
	default:
		remove := p.deleteForReplacement(rule, want, "this cloud cannot change a rule, so it is replaced")
		remove.Backends = samePorts
		step.Needs = []cloud.StepID{remove.ID}
		return []cloud.Step{remove, step}
	}
	return []cloud.Step{step}
}

func (p *planner) deleteStep(rule api.DNATRule, reason string) cloud.Step {
	return cloud.Step{
		ID: cloud.StepID(rule.ID), Verb: cloud.Delete, Resource: "DNAT rule " + slotOfRule(rule).String(), Reason: reason, Disruptive: true,
		Apply: func(ctx context.Context) error { return p.project.deleteOwned(ctx, p.snapshot.Owner, rule) },
	}
}

// deleteForReplacement also remembers what is to replace the rule, since a frozen Service gets no other new rule.
func (p *planner) deleteForReplacement(rule api.DNATRule, want api.DNATFields, reason string) cloud.Step {
	step := p.deleteStep(rule, reason)
	remove := step.Apply
	step.Apply = func(ctx context.Context) error {
		uid := p.snapshot.Owner.UID
		p.project.setGaps(uid, append(p.project.gapsOf(uid), api.DNATRule{DNATFields: want, Address: cmp.Or(p.site.address, rule.Address)}))
		return remove(ctx)
	}
	return step
}

func (p *planner) prune(reason string, rules ...api.DNATRule) {
	for _, rule := range rules {
		if !busy(rule) {
			p.plan.Lock = cmp.Or(p.plan.Lock, rule.GatewayID)
			p.plan.Steps = append(p.plan.Steps, p.deleteStep(rule, reason))
		}
	}
}
