package lb

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// authorize rereads the balancer before every delete, and refuses unless the object is still the Service's. The etag
// guards against changes after that read.
func (p *planner) authorize(ctx context.Context, id string, request api.Write) (api.Write, error) {
	child, name, deletes := request.Deletes()
	if !deletes {
		return request, nil
	}
	b, etag, err := p.client.BalancerWithEtag(ctx, id)
	if err != nil {
		return request, err
	}
	if child == "" {
		err = p.checkDeletable(b)
	} else if !p.ownsChild(b, child, name) {
		err = notOwned(b)
	}
	return request.IfMatch(etag), err
}

func notOwned(b api.Balancer) error {
	return fmt.Errorf("not deleted, since the %s no longer shows that it is this Service's", nameOf(b))
}

func (p *planner) checkDeletable(b api.Balancer) error {
	if !p.owns(b) {
		return notOwned(b)
	}
	if others := foreignChildren(b, naming{owner: p.owner}); len(others) > 0 && !creationFailed(b) {
		return fmt.Errorf("not deleted, since it now holds %s", cloud.Summarize(others))
	}
	if !p.snapshot.Release && !creationFailed(b) && !containsID(p.spares(), b.ID) {
		return fmt.Errorf("not deleted, since it is now %s", b.State)
	}
	return checkProtection(b)
}

func (p *planner) namingOn(b api.Balancer) naming {
	return naming{owner: p.owner, onExistingLB: !p.owns(b)}
}

func (p *planner) ownsChild(b api.Balancer, child api.Child, name string) bool {
	own := childrenOf(b, p.namingOn(b))
	switch child {
	case api.ListenerChild:
		return slices.Contains(own.listeners, name)
	case api.SetChild:
		return slices.Contains(own.sets, name)
	default:
		// Rule sets, and the certificates of Oracle's controller, have no mark of their own.
		return slices.Contains(own.certificates, name) || p.owns(b) && !laterChild.MatchString(name)
	}
}

// foreignChildren names what others would lose with the balancer: their listeners, and objects marked by a later release.
func foreignChildren(b api.Balancer, n naming) []string {
	own := childrenOf(b, n)
	others := except(sortedKeys(b.Listeners), own.listeners)
	for _, name := range slices.Concat(sortedKeys(b.Sets), sortedKeys(b.Certificates), sortedKeys(b.RuleSets)) {
		if laterChild.MatchString(name) {
			others = append(others, name)
		}
	}
	return others
}

func checkProtection(b api.Balancer) error {
	if !ptr.Deref(b.DeleteProtection, false) || creationFailed(b) {
		return nil
	}
	return fmt.Errorf("the %s has delete protection, so it stays as it is; to delete it, turn off isDeleteProtectionEnabled in the cloud", nameOf(b))
}

// A reserved IP outlives its balancer. An ephemeral one is lost with it, and cannot be converted to a reserved one.
// So a balancer is not deleted while a Service names its ephemeral address.

func ephemeralIP(b api.Balancer) (netip.Addr, bool) {
	for _, address := range b.Addresses {
		if address.Public && address.IP.Is4() && address.Reserved.ID == "" {
			return address.IP, true
		}
	}
	return netip.Addr{}, false
}

func (p *planner) warnOfEphemeral() {
	p.warnOfEphemeralInSubnet()
	address, ephemeral := ephemeralIP(p.balancer)
	if ephemeral && address == p.spec.Address.Reserved && !p.onExistingLB {
		p.warn(cloud.ReasonIgnoredSetting, "%s=%q: this address is ephemeral, so no other balancer can get it, and deleting the Service "+
			"waits until you remove this setting", p.spec.Address.ReservedKey, address)
	}
}

// checkEphemeralIP looks at other Services only for an orphan. Otherwise any tenant could block another's deletion.
func (p *planner) checkEphemeralIP(b api.Balancer) error {
	address, ephemeral := ephemeralIP(b)
	if !ephemeral {
		return nil
	}
	services := []*corev1.Service{p.snapshot.Service}
	if p.snapshot.Orphan {
		services = p.others()
	}
	for _, service := range services {
		asked := p.parse(service).Address
		if asked.Reserved == address && service.Spec.Type == corev1.ServiceTypeLoadBalancer {
			return fmt.Errorf("the %s stays, since %s of the Service %s/%s names its ephemeral address %s, which would be lost; "+
				"to give the address up, remove that setting", nameOf(b), asked.ReservedKey, service.Namespace, service.Name, address)
		}
	}
	return nil
}
