package elb

import (
	"fmt"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
)

// checkEIPsListed fails a deletion that could leave an EIP behind, because the key may not list them. Only a listing
// finds an EIP that is bound to nothing.
func (p *planner) checkEIPsListed() error {
	u, _, _ := p.cloud.census.Peek()
	create := p.spec.Address.Create
	// The ConfigMap's default gives a private load balancer no EIP, and the finalizer goes on before the first write.
	published := p.snapshot.Published()
	private := len(published) > 0 && !slices.ContainsFunc(published, func(a netip.Addr) bool { return a.Is4() && !a.IsPrivate() })
	mayOwnEIP := create.Given && (create.Annotated() || !private) && len(p.snapshot.Service.Finalizers) > 0
	if !mayOwnEIP || !cloud.Is(u.eips, cloud.Forbidden) {
		return nil
	}
	return fmt.Errorf("nothing is deleted until EIPs can be listed (IAM action vpc:publicIps:list), since %s may have allocated one: %w", create.Key, u.eips)
}
