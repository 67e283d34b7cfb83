package model

// Capabilities says what a cloud's API lacks or does differently. The zero value is Huawei Cloud's. It lists only what
// a refusal cannot show, or what saves a refused call on every start.
type Capabilities struct {
	// NeutronPaths publishes shared load balancers under /v2.0/lbaas. The other path is tried too.
	NeutronPaths bool
	// NoEIPAlias leaves the name of an EIP's own bandwidth as the only place for a mark.
	NoEIPAlias bool
	// AlwaysTransparent means that shared load balancers keep the client's address, as dedicated ones do.
	AlwaysTransparent bool
	// BindsByInstance means that an EIP is bound to a dedicated load balancer itself, not to its port.
	BindsByInstance bool
	// These are set at creation only. A load balancer's layers are those that it has a flavor for.
	FixedLayers, FixedZones, FixedChargeMode bool

	NoBatches, NoShared, NoDrain, NoTLSListeners, NoUDPTimeout, NoIPTargets, NoDefaultProject bool

	NoUDPIPTargets, NoZeroIdle, NoAppCookie bool
}
