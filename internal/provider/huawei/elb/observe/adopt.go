package observe

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file recognises the unmarked objects that the previous controller, cloud-provider-huaweicloud, made for a
// Service. They are planned like marked ones, and so get their marks. The evidence holds until then, so adoption can be
// interrupted anywhere.

// Service is a Service with its parsed settings.
type Service struct {
	*cloud.Snapshot
	Spec *spec.Spec
	// KeptAs is what this plan writes on an EIP or load balancer that the Service asks to keep.
	KeptAs mark.Kept
	// Granted is another Service's load balancer, which this one is about to take. It is observed as the Service's own.
	Granted *state.Grant

	// coming is set by Observe.
	coming newMarks
}

// adoptable rules out a load balancer that has an owner, or that Hawser has handed to the user.
func adoptable(lb model.Balancer) bool {
	return !mark.OnBalancer(lb).Present && !strings.HasPrefix(lb.Description, mark.KeptNotice)
}

func (p *Project) sameName(s Service) (found []model.Balancer) {
	for _, name := range s.Spec.Balancer.KnownNames {
		found = append(found, p.Balancers.Find(nameKey(name))...)
	}
	if name := s.Spec.Balancer.Name; s.isOTCName(name) {
		found = append(found, p.Balancers.Find(nameKey(name))...)
	}
	return slices.DeleteFunc(found, func(lb model.Balancer) bool { return !adoptable(lb) })
}

// NamesBalancer reports whether lb is adoptable, and has the previous controller's name or description for s.
func (s Service) NamesBalancer(lb model.Balancer) bool {
	description := fmt.Sprintf("Created by the ELB service(%s/%s) of the k8s cluster(", s.Owner.Namespace, s.Owner.Name)
	named := lb.Name == "cce-lb-"+s.Owner.UID || slices.Contains(s.Spec.Balancer.KnownNames, lb.Name) || s.namesOTCBalancer(lb)
	return adoptable(lb) && (named || strings.HasPrefix(lb.Description, description))
}

// adoptedBalancer returns an id or "". Both the name or description and the published address must match: other
// clusters give the same name, and a private address repeats between VPCs.
func (p *Project) adoptedBalancer(s Service) string {
	// Releases up to v0.19.14 put the Service's UID in the name, and wrote the id into elb.id.
	if named := p.Balancers.Find(nameKey("cce-lb-" + s.Owner.UID)); len(named) == 1 && adoptable(named[0]) {
		return named[0].ID
	}
	if id := s.Spec.Balancer.ID; id.Given || id.Invalid {
		return ""
	}
	fitting := slices.DeleteFunc(p.answeringOn(s.Published()), func(lb model.Balancer) bool { return !s.NamesBalancer(lb) })
	if len(fitting) != 1 {
		return ""
	}
	return fitting[0].ID
}

// hasOldMark reports whether a description is the JSON in which releases up to v0.19.14 named the Service.
func (s Service) hasOldMark(description string) bool {
	var old struct {
		ServiceID string `json:"service_id"`
	}
	return strings.HasPrefix(description, "{") && json.Unmarshal([]byte(description), &old) == nil && old.ServiceID == s.Owner.UID
}

// NamesListener reports whether l has the previous controller's name or description for s.
func (s Service) NamesListener(l model.Listener) bool {
	named := slices.ContainsFunc([]string{"TCP", "UDP", "HTTP", model.SharedHTTPS}, func(protocol string) bool {
		return l.Name == model.Truncate(fmt.Sprintf("%s_%s_%d", s.Owner.Name, protocol, l.Port), model.MaxName)
	})
	return (named || s.namesOTCListener(l)) && l.Description == "" || s.hasOldMark(l.Description)
}

// adoptsListener trusts the name on the Service's own load balancer. On an existing one the members must fit too, since
// another namespace or cluster may give the same name.
func (p *Project) adoptsListener(s Service, lb *state.ObservedBalancer, l model.Listener) bool {
	if mark.OnListener(l).Present || !s.NamesListener(l) {
		return false
	}
	if lb.Owned || s.hasOldMark(l.Description) {
		return true
	}
	port := model.Find(s.Spec.Ports, func(port spec.Port) bool { return port.HeldBy(l) })
	if port == nil {
		return false
	}
	set, known := p.Members.One(l.PoolID)
	if len(set.Members) == 0 {
		return (known || l.PoolID == "") && slices.ContainsFunc(s.Published(), lb.AnswersOn)
	}
	return slices.ContainsFunc(set.Members, func(m model.Member) bool { return s.hasBackend(*port, m) })
}

func (s Service) hasBackend(port spec.Port, m model.Member) bool {
	address := model.Addr(m.Address)
	if m.Port == int(port.NodePort) {
		return len(s.Nodes.At(address)) > 0
	}
	return slices.ContainsFunc(s.Endpoints, func(e cloud.Endpoint) bool { return e.Address == address && int(e.Ports[port.Name]) == m.Port })
}

// NamesPool reports whether an unmarked pool has the previous controller's name or description for s. That counts only
// behind one of the Service's listeners.
func (s Service) NamesPool(pool model.Pool) bool {
	const shortestLimit = 64
	named := func(prefix string) bool {
		return strings.HasPrefix(pool.Name, model.Truncate(prefix+s.Owner.Name+"_", shortestLimit))
	}
	return !mark.OnPool(pool).Present && (named("pl_") || named("sg_") || s.isOTCPart(pool.Name) || s.hasOldMark(pool.Description))
}

// adoptsEIPOf is called only during an adoption. The bandwidth's name is the only hint that the previous controller
// allocated the EIP, so the settings must ask for one too.
func (s Service) adoptsEIPOf(lb state.ObservedBalancer) bool {
	e := lb.EIP
	if e == nil || !s.Spec.Address.Create.Annotated() || s.Spec.NamesEIP(*e) || !s.NamesBandwidth(*e) {
		return false
	}
	return e.BandwidthName != s.Owner.Name || lb.Owned && !lb.Dedicated
}

// NamesBandwidth reports whether an unmarked EIP's bandwidth has the previous controller's name for s.
func (s Service) NamesBandwidth(e model.EIP) bool {
	named := e.BandwidthName == s.Owner.Namespace+"_"+s.Owner.Name || e.BandwidthName == s.Owner.Name || s.isOTCBandwidth(e.BandwidthName)
	return named && e.Alias == "" && e.ShareType == model.OwnBandwidth
}
