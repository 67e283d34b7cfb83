package build

import (
	"slices"

	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Needs says which listings a Service depends on.
type Needs struct {
	EIPs, IPGroups, Certificates bool
	// Settings is false for a frozen Service, which needs no quotas, flavors or bandwidth.
	Settings bool
	Flavors  bool
	// Catalog is set for a new dedicated load balancer, which needs the subnets, zones and flavors.
	Catalog bool
	// BandwidthOf is the EIP whose charge mode is compared with the settings, or nil.
	BandwidthOf *model.EIP
}

// NeedsOf tells what to wait for before a build.
func (shared *Builder) NeedsOf(s observe.Service, have *state.Observed) Needs {
	return shared.start(s, have).needs()
}

func (b *builder) needs() Needs {
	s := b.spec
	hasGroup := slices.ContainsFunc(b.lb.OwnListeners, func(l model.Listener) bool { return l.Access.Enabled })
	hasCertificate := slices.ContainsFunc(b.lb.OwnListeners, func(l model.Listener) bool { return l.CertificateID != "" })
	return Needs{
		EIPs:         b.needsEIPs(),
		IPGroups:     hasGroup || len(s.Access.Ranges) > 0 || len(s.NamedIPGroups()) > 0,
		Certificates: hasCertificate || len(s.Listeners.Secrets) > 0 || len(s.NamedCertificates()) > 0,
		Settings:     !b.frozen,
		Flavors:      b.lb.Owned && b.lb.Dedicated && (s.Balancer.L4FlavorName.Annotated() || s.Balancer.L7FlavorName.Annotated()),
		Catalog:      b.isNew() && !b.frozen && b.dedicated(),
		BandwidthOf:  b.eipWithChargeMode(),
	}
}

func (in *input) needsEIPs() bool {
	a, published := in.spec.Address, len(in.snapshot.Published()) > 0
	switch {
	case a.Create.Given, a.EIPID.Given, a.CustomEIPID.Given, a.Private:
		return true
	case in.isNew():
		return published || a.LoadBalancerIP.IsValid()
	case in.lb.EIP != nil, in.lb.Adopting, in.mayBePublic():
		return true
	}
	// Not every load balancer shows its EIP, which a new Service on it must publish.
	return !in.lb.Owned && !published
}
