package firewall

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// Where balancers and instances share a security list, a rule for a listener opens that port of every instance too.

// nodeSystemPorts are those of SSH, etcd, the API server and the kubelet.
var nodeSystemPorts = []int{22, 2379, 6443, 10250}

func (p *planner) servesInstances(list api.SecurityList) bool {
	return slices.Contains(listIDs(p.InstanceSubnets), list.ID)
}

// prefersGroup reports whether client rules go into an NSG although the mode says security lists, because the list also applies to instances.
func (p *planner) prefersGroup(ctx context.Context) (bool, error) {
	if !p.writesLists() || !p.Access.AdmitsClients() || p.Access.ModeAnnotated || p.OnExistingLB || p.Frozen || p.Release {
		return false, nil
	}
	shared := slices.ContainsFunc(p.Subnets, func(subnet api.Subnet) bool {
		list, ok := p.listFor(subnet)
		return ok && p.servesInstances(list)
	})
	usersGroups := slices.DeleteFunc(slices.Clone(p.Groups), p.Owns(p.Owner.UID))
	own := p.ownGroups()
	switch {
	case len(usersGroups) >= spec.MaxGroups:
		return false, nil
	case slices.ContainsFunc(own, p.isAttached):
		// While some instances' subnets are unknown, the list may apply to them.
		return shared || len(p.InstanceSubnets) == 0 || p.hasUnknownSubnets(), nil
	case !shared, p.servesFromLists():
		return false, nil
	case len(own) > 0:
		return true, nil
	}
	result, err := p.groups.Confirm(ctx, p.Compartment, p.NotBefore)
	if err == nil && result.Refusal != nil && len(p.Attached) > 0 {
		// One of the groups that the balancer is in may be the Service's own.
		err = result.Refusal
	}
	return result.Refusal == nil && p.refusals.get(creationIn(p.Compartment)) == nil, err
}

// creationIn is the refusals key for creating an NSG.
func creationIn(compartment string) string { return "create in " + compartment }

// retryOrUseList handles a refusal to create an NSG that the Service did not ask for, which Oracle's usual IAM policy causes. After a
// second refusal, plans use the list.
func (p *planner) retryOrUseList(err error) error {
	if p.Access.Mode == spec.ModeNSG || !api.Hidden(err) && !api.HasCode(err, api.HiddenReference) {
		return err
	}
	p.refusals.record(creationIn(p.Compartment), err, p.settle)
	return &cloud.Pending{What: "a second answer to the cloud's refusal of a network security group", After: p.settle}
}

func (p *planner) servesFromLists() bool {
	var rules Rules
	rules.addLists(p.listsOf(p.Subnets...)...)
	return slices.ContainsFunc(p.Listeners, func(l Listener) bool { return l.Open && len(rules.Clients(l.Port)) > 0 })
}

// instanceExposure describes a sensitive port of the instances that r would open.
func (p *planner) instanceExposure(list api.SecurityList, r rule, written bool) string {
	switch {
	case !p.servesInstances(list):
		return ""
	case r.protocol == corev1.ProtocolTCP && slices.Contains(nodeSystemPorts, r.port):
		return "open the same port of every instance with that list"
	case written:
		return ""
	}
	for _, service := range p.Surroundings.Services() {
		if slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
			return int(port.NodePort) == r.port && cloud.PortOf(port).Protocol == r.protocol
		}) {
			return "open a node port of the Service " + service.Namespace + "/" + service.Name
		}
	}
	return ""
}

// warnOfInstances is silent where the Service's annotation asks for the list.
func (p *planner) warnOfInstances(list api.SecurityList, l Listener) {
	if p.servesInstances(list) && !p.Access.ModeAnnotated {
		p.report(l.Port, cloud.Warning(cloud.ReasonUnenforced, "the rules for port %s in %s also open that port of every instance with that list; "+
			"give the balancers a subnet and a list of their own; or let the controller manage network security groups, and %s",
			l.Port, listName(list), spec.UseGroups))
	}
}
