package api

import "hawser.io/hawser/internal/provider/huawei/config"

// Capabilities says what a cloud's API lacks or does differently. The zero value is Huawei Cloud's.
// Only what cannot be learnt from a refusal stands here, and what saves a refused call on every start.
type Capabilities struct {
	// NeutronPaths publishes shared load balancers under /v2.0/lbaas. The other path is tried too.
	NeutronPaths bool
	// NoEIPAlias leaves the name of an EIP's own bandwidth as the only place for a mark.
	NoEIPAlias bool
	// AlwaysTransparent means that shared load balancers keep the client's address, as dedicated ones do.
	AlwaysTransparent bool
	// BindsByInstance means that an EIP is bound to a dedicated load balancer itself, not to its port.
	BindsByInstance bool

	NoBatches, NoShared, NoDrain, NoTLSListeners, NoUDPTimeout, NoIPTargets, NoDefaultProject bool

	NoUDPIPTargets, NoZeroIdle, NoAppCookie bool
}

// Capabilities comes from Open Telekom Cloud's API reference and the site marks in the SDK's comments.
// No source shows an alias on Flexible Engine or G42, and a mark that is dropped silently would leak an EIP.
func (c *Client) Capabilities() Capabilities {
	otc := Capabilities{
		NeutronPaths: true, NoEIPAlias: true, NoBatches: true, NoDrain: true, NoTLSListeners: true, NoUDPTimeout: true, NoDefaultProject: true,
		BindsByInstance: true, NoUDPIPTargets: true, NoZeroIdle: true,
	}
	switch c.config.Profile {
	case config.OTCNetherlands:
		otc.NoShared, otc.NoIPTargets = true, true
		return otc
	case config.OTC, config.OTCSwiss:
		return otc
	case config.HuaweiEurope:
		return Capabilities{NoTLSListeners: true, AlwaysTransparent: true, NoAppCookie: true}
	case config.FlexibleEngine, config.G42:
		return Capabilities{NoEIPAlias: true}
	default:
		return Capabilities{}
	}
}
