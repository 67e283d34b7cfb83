package elb

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file decides what counts as a Service's although it has no mark, because
// cloud-provider-huaweicloud made it. Such objects are planned like marked ones, and so get their marks.
// The evidence holds until the mark is written, so adoption can be interrupted anywhere.

const adopted = "adopted from cloud-provider-huaweicloud"

// claimant is a Service as evidence of ownership.
type claimant struct {
	*cloud.Snapshot
	spec   *spec.Spec
	status []netip.Addr
}

func unmarked(description string, tags []model.Tag) bool {
	_, ok := ownerOf(description, tags)
	return !ok
}

// unclaimed also rules out a load balancer that Hawser has handed to the user.
func unclaimed(lb model.Balancer) bool {
	return unmarked(lb.Description, lb.Tags) && !strings.HasPrefix(lb.Description, keptNotice)
}

// namesakes returns the unmarked load balancers that have a name that the incumbent would give.
func (p *project) namesakes(c claimant) (found []model.Balancer) {
	for _, name := range c.spec.Balancer.KnownNames {
		found = append(found, p.balancers.Find(nameKey(name))...)
	}
	return slices.DeleteFunc(found, func(lb model.Balancer) bool { return !unclaimed(lb) })
}

// holders returns the load balancers that answer on an address in the Service's status.
func (p *project) holders(c claimant) (found []model.Balancer) {
	for _, address := range c.status {
		found = append(found, p.balancers.Find(addressKey(address.String()))...)
		for _, e := range p.eips.Find(addressKey(address.String())) {
			found = append(found, p.balancers.Find(mirror.Under(e.PortID))...)
		}
	}
	slices.SortFunc(found, func(a, b model.Balancer) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(found, func(a, b model.Balancer) bool { return a.ID == b.ID })
}

// namesBalancer reports whether an unclaimed load balancer has a name or the description that the incumbent gives for this Service.
func (c claimant) namesBalancer(lb model.Balancer) bool {
	description := fmt.Sprintf("Created by the ELB service(%s/%s) of the k8s cluster(", c.Owner.Namespace, c.Owner.Name)
	named := lb.Name == "cce-lb-"+c.Owner.UID || slices.Contains(c.spec.Balancer.KnownNames, lb.Name)
	return unclaimed(lb) && (named || strings.HasPrefix(lb.Description, description))
}

// claimBalancer needs both the incumbent's name or description and the published address: other
// clusters give the same name, and a private address repeats between VPCs.
func (p *project) claimBalancer(c claimant) (model.Balancer, bool) {
	// Releases up to v0.19.14 put the Service's UID in the name, and wrote the id into elb.id.
	if named := p.balancers.Find(nameKey("cce-lb-" + c.Owner.UID)); len(named) == 1 && unclaimed(named[0]) {
		return named[0], true
	}
	if c.spec.Balancer.ID.Given || c.spec.Balancer.ID.Invalid {
		return model.Balancer{}, false
	}
	fitting := slices.DeleteFunc(p.holders(c), func(lb model.Balancer) bool { return !c.namesBalancer(lb) })
	if len(fitting) != 1 {
		return model.Balancer{}, false
	}
	return fitting[0], true
}

// incumbentsName matches the listener of any Service of the incumbent.
var incumbentsName = regexp.MustCompile(`^[a-z0-9-]+_(TCP|UDP|HTTP|TERMINATED_HTTPS)_\d+$`)

// oldMark reports whether a description is the JSON in which releases up to v0.19.14 named the Service.
func (c claimant) oldMark(description string) bool {
	var old struct {
		ServiceID string `json:"service_id"`
	}
	return strings.HasPrefix(description, "{") && json.Unmarshal([]byte(description), &old) == nil && old.ServiceID == c.Owner.UID
}

// namesListener reports whether a listener has the name or the description that the incumbent gives for this Service.
func (c claimant) namesListener(l model.Listener) bool {
	named := slices.ContainsFunc([]string{"TCP", "UDP", "HTTP", sharedHTTPS}, func(protocol string) bool {
		return l.Name == model.Truncate(fmt.Sprintf("%s_%s_%d", c.Owner.Name, protocol, l.Port), maxName)
	})
	return named && l.Description == "" || c.oldMark(l.Description)
}

// claimsListener takes the name as enough on the Service's own load balancer. On another one, a Service
// of the same name in another namespace or cluster gives that name too, so the members must fit as well.
func (p *project) claimsListener(c claimant, s *site, l model.Listener) bool {
	if !unmarked(l.Description, l.Tags) || !c.namesListener(l) {
		return false
	}
	if s.own || c.oldMark(l.Description) {
		return true
	}
	port := find(c.spec.Ports, func(port spec.Port) bool { return holds(port)(l) })
	if port == nil {
		return false
	}
	set, known := p.members.One(l.PoolID)
	if len(set.members) == 0 {
		return (known || l.PoolID == "") && slices.ContainsFunc(c.status, s.answersOn)
	}
	return slices.ContainsFunc(set.members, func(m model.Member) bool { return c.fits(*port, m) })
}

func (c claimant) fits(port spec.Port, m model.Member) bool {
	address := addr(m.Address)
	if m.Port == int(port.NodePort) {
		return len(c.Nodes.At(address)) > 0
	}
	return slices.ContainsFunc(c.Endpoints, func(e cloud.Endpoint) bool { return e.Address == address && int(e.Ports[port.Name]) == m.Port })
}

// claimsPool is asked about the pool of one of the Service's listeners.
func (c claimant) claimsPool(pool model.Pool) bool {
	const shortestCut = 64
	named := func(prefix string) bool {
		return strings.HasPrefix(pool.Name, model.Truncate(prefix+c.Owner.Name+"_", shortestCut))
	}
	return unmarked(pool.Description, nil) && (named("pl_") || named("sg_") || c.oldMark(pool.Description))
}

// claimsEIP is asked only while the load balancer or its listeners are being adopted. The bandwidth's
// name is the only hint that the incumbent allocated an EIP, so the settings must say so too.
func (c claimant) claimsEIP(s *site) bool {
	a, e := c.spec.Address, s.eip
	if e == nil || !a.Create.Annotated() || namesEIP(c.spec, *e) || !c.namesBandwidth(*e) {
		return false
	}
	return e.BandwidthName != c.Owner.Name || s.own && !s.Dedicated
}

// namesBandwidth reports whether an unmarked EIP has a bandwidth with a name that the incumbent gives for this Service.
func (c claimant) namesBandwidth(e model.EIP) bool {
	named := e.BandwidthName == c.Owner.Namespace+"_"+c.Owner.Name || e.BandwidthName == c.Owner.Name
	return named && e.Alias == "" && e.ShareType == model.OwnBandwidth
}

// namesEIP reports whether the Service's settings name the EIP as one that the user supplies.
func namesEIP(s *spec.Spec, e model.EIP) bool {
	a := s.Address
	return a.EIPID.V == e.ID || a.CustomEIPID.V == e.ID || a.EIPID.Invalid || a.LoadBalancerIP == addr(e.Address)
}

// adoptEIP goes before the other marks, which end the evidence for it, and before the load balancer is deleted.
func (p *planner) adoptEIP(lane string) {
	e := p.have.claimedEIP
	if e == nil || p.snapshot.Release && p.keepsEIP(*e) {
		return
	}
	p.eipUnmarked = true
	mark := p.snapshot.Owner.ShortMark()
	step := cloud.Step{Verb: cloud.Update, Resource: "EIP " + e.Address, Changes: diff{{Field: "name", To: mark}}, Reason: adopted, Lane: lane}
	p.add(step, func(ctx context.Context) error {
		err := p.renameEIP(ctx, p.snapshot.Owner, *e, mark)
		p.eipUnmarked = err != nil
		return err
	})
}

// reportUnproven tells of load balancers that look like the Service's, and leaves them.
func (p *planner) reportUnproven() {
	for _, lb := range p.have.twins {
		p.plan.Report(cloud.Warning(cloud.ReasonUnproven, "load balancer %s (%s) has this Service's name but not its address, and is left alone; "+
			"cloud-provider-huaweicloud makes such twins, so unless another cluster uses it, delete it in the console", lb.ID, lb.Name))
	}
	if p.site != nil || p.snapshot.Release || p.spec.Balancer.ID.Given {
		return
	}
	for _, lb := range p.have.holders {
		published := slices.ContainsFunc(p.cloud.balancerHolding(lb).Addresses, func(a netip.Addr) bool { return slices.Contains(p.snapshot.Published(), a) })
		// One that still has an owner is left to checkPredecessor.
		if !published || !unmarked(lb.Description, lb.Tags) && !ownerGone(lb) {
			continue
		}
		p.refuse(cloud.ReasonUnproven, "the Service's address is on load balancer %s (%s), which Hawser cannot prove to be this Service's, and a new one would change the address; "+
			"to go on using it set kubernetes.io/elb.id: %s, or to start afresh create the Service again", lb.ID, lb.Name, lb.ID)
	}
}
