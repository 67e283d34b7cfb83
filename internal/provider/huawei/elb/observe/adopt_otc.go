package observe

import (
	"fmt"
	"regexp"
	"strings"

	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file recognises the names that opentelekomcloud/cloud-provider-opentelekomcloud gives a Service's objects.

func (s Service) isOTCName(name string) bool {
	return model.IsOTCName(name, s.Owner.Namespace, s.Owner.Name)
}

// namesOTCBalancer rules out the load balancers of OpenStack's controller. They have the same name, but other listeners.
func (s Service) namesOTCBalancer(lb model.Balancer) bool {
	return s.isOTCName(lb.Name) && !strings.HasPrefix(lb.Description, "Kubernetes external service")
}

var otcPartName = regexp.MustCompile(`^(.*)_(?:TCP|UDP)_\d+$`)

// isOTCPart reports whether the name is that of the listener, pool or IP group of one of the Service's ports.
func (s Service) isOTCPart(name string) bool {
	parts := otcPartName.FindStringSubmatch(name)
	return parts != nil && s.isOTCName(parts[1])
}

func (s Service) namesOTCListener(l model.Listener) bool {
	return s.isOTCPart(l.Name) && strings.HasSuffix(l.Name, fmt.Sprintf("_%s_%d", l.Protocol, l.Port))
}

// isOTCBandwidth allows for the limit on the name of a bandwidth, which is shorter than a load balancer's.
func (s Service) isOTCBandwidth(name string) bool {
	const maxName = 64
	return s.isOTCName(name) || name == model.Truncate(model.OTCName(s.ClusterName, s.Owner.Namespace, s.Owner.Name), maxName)
}

// NamesIPGroup reports whether an unmarked IP group has that controller's name for a port of s. That counts only on
// one of the Service's listeners.
func (s Service) NamesIPGroup(g model.IPGroup) bool {
	return !mark.OnIPGroup(g).Present && s.isOTCPart(g.Name)
}

// otcGroupIDs returns the IP groups that may be that controller's, whether or not the cache has them.
func (s Service) otcGroupIDs(have *state.Observed) (ids []string) {
	for _, l := range have.Listeners() {
		if s.namesOTCListener(l) && !strings.Contains(l.Access.GroupID, ",") {
			ids = append(ids, l.Access.GroupID)
		}
	}
	return model.Distinct(ids)
}

func (p *Project) adoptedIPGroups(s Service, have *state.Observed) (groups []model.IPGroup) {
	for _, g := range cached(p.IPGroups.Store, s.otcGroupIDs(have)...) {
		if s.NamesIPGroup(g) {
			groups = append(groups, g)
		}
	}
	return groups
}
