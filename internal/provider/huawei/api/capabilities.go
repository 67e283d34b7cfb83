package api

import (
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Capabilities says what this cloud lacks, according to Open Telekom Cloud's API reference and the SDK's comments. No source
// shows EIP aliases on Flexible Engine or G42, and an EIP whose alias is silently dropped would leak.
func (c *Client) Capabilities() model.Capabilities {
	otc := model.Capabilities{
		NeutronPaths: true, NoEIPAlias: true, NoBatches: true, NoDrain: true, NoTLSListeners: true, NoUDPTimeout: true, NoDefaultProject: true,
		BindsByInstance: true, NoUDPIPTargets: true, NoZeroIdle: true, FixedLayers: true, FixedZones: true, FixedChargeMode: true,
	}
	switch c.config.Profile {
	case config.OTCNetherlands:
		otc.NoShared, otc.NoIPTargets = true, true
		return otc
	case config.OTC, config.OTCSwiss:
		return otc
	case config.HuaweiEurope:
		return model.Capabilities{NoTLSListeners: true, AlwaysTransparent: true, NoAppCookie: true}
	case config.FlexibleEngine, config.G42:
		return model.Capabilities{NoEIPAlias: true}
	default:
		return model.Capabilities{}
	}
}
