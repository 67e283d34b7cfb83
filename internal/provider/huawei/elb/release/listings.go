package release

import (
	"fmt"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
)

// CheckListed fails a deletion that could leave something behind because the cloud refuses to list its kind.
func CheckListed(s observe.Service, have *state.Observed) error {
	// Only a listing finds an EIP that is bound to nothing.
	if mayOwnEIP(s) && cloud.Is(have.Unlisted.EIPs, cloud.Forbidden) {
		return fmt.Errorf("nothing is deleted until EIPs can be listed (IAM action vpc:publicIps:list), since %s may have allocated one: %w",
			s.Spec.Address.Create.Key, have.Unlisted.EIPs)
	}
	// Only the listeners show that there is an IP group or a certificate, so they must stay too.
	const format = "nothing is deleted until %s can be listed, since listener %s uses one that was made for this Service: %w"
	groupHidden := have.Unlisted.IPGroups != nil && len(s.Spec.Access.Ranges) > 0 && len(have.IPGroups) == 0
	certificateHidden := have.Unlisted.Certificates != nil && len(s.Spec.Listeners.Secrets) > 0 && len(have.Certificates) == 0
	for _, lb := range have.Balancers {
		for _, l := range lb.OwnListeners {
			switch {
			case groupHidden && l.Access.GroupID != "":
				return fmt.Errorf(format, "IP groups", l.Label(), have.Unlisted.IPGroups)
			case certificateHidden && l.CertificateID != "":
				return fmt.Errorf(format, "certificates", l.Label(), have.Unlisted.Certificates)
			}
		}
	}
	return nil
}

// mayOwnEIP relies on two facts: the ConfigMap's default gives a private load balancer no EIP, and the finalizer
// precedes the first write.
func mayOwnEIP(s observe.Service) bool {
	create, published := s.Spec.Address.Create, s.Published()
	private := len(published) > 0 && !slices.ContainsFunc(published, func(a netip.Addr) bool { return a.Is4() && !a.IsPrivate() })
	return create.Given && (create.Annotated() || !private) && len(s.Service.Finalizers) > 0
}
