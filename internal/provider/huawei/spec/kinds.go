package spec

import (
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/setting"
)

// CheckKind reports the settings that a shared or a dedicated load balancer cannot apply. It is separate from Parse because an
// existing load balancer's kind overrides the annotation. invalid is as in [Spec].
func (s *Spec) CheckKind(kind Class) (findings []setting.Finding, invalid bool) {
	p := &parser{Reader: Table.Reader(nil, nil), spec: s}
	v := s.Address.PassThrough
	transparent := kind == Dedicated || s.Listeners.TransparentIP.V || s.Listeners.TransparentByPolicy
	if v.V == "true" && v.Annotated() && s.Members.Mode != backends.Pods && s.Has(model.Protocol.IsLayer4) && transparent {
		p.Warnf(v.Key, v.Text, "while a listener keeps the client's address, a node cannot reach itself through it; such requests will fail now and then")
	}
	if kind == Dedicated {
		p.checkDedicated()
	} else {
		p.checkShared()
	}
	return slices.Concat(p.Findings, p.portFindings), setting.HasError(p.Findings)
}

func (p *parser) checkDedicated() {
	s := p.spec
	setting.WarnIfUnused(p.Reader, !s.Address.IPv6 && !s.Balancer.SubnetV6.Given,
		"the Service has no IPv6 address; add that family to spec.ipFamilies", s.Balancer.BandwidthV6)
	v := s.Listeners.TransparentIP
	p.ignore(v.Annotated() && !v.V, v.Key, v.Text, "a dedicated load balancer always keeps the client's address")
	if s.Address.IPv6 && !s.Address.IPv6Optional && !s.all(model.Protocol.IsLayer4) && !s.Address.IPv4 {
		p.Errorf("spec.ipFamilies", "IPv6", "HTTP, HTTPS and TLS listeners reach members only over IPv4; add that family")
	}
}

func (p *parser) checkShared() {
	s := p.spec
	const why, remedy = "it needs a dedicated load balancer", "use kubernetes.io/elb.class: dedicated"
	b := s.Balancer
	setting.WarnIfUnused(p.Reader, true, why, b.Zones)
	setting.WarnIfUnused(p.Reader, true, why, b.BackendSubnets)
	for _, v := range []setting.Value[string]{b.L4Flavor, b.L4FlavorName, b.L7Flavor, b.L7FlavorName, b.SubnetV6, b.BandwidthV6, s.Members.Subnet} {
		setting.WarnIfUnused(p.Reader, true, why, v)
	}
	for _, port := range s.Ports {
		if probe := port.Probe; probe != nil && probe.Codes != "" && probe.Codes != defaultCodes {
			p.Warnf("expected_codes", probe.Codes, "ignored in the health check of port %s: %s", port, why)
		}
	}
	warnIfOn(p, true, why, b.CrossVPC)
	warnIfOn(p, true, why, s.Members.Outside)
	warnIfOn(p, true, why, s.Members.Drain)
	p.ignore(s.Address.IPv6Optional && s.Address.IPv6, "spec.ipFamilies", "IPv6", why)
	if s.Address.IPv6 && !s.Address.IPv6Optional {
		p.Errorf("spec.ipFamilies", "IPv6", "a shared load balancer has only IPv4; %s", remedy)
	}
	p.checkSharedEncryption(remedy)
	if s.uses(model.TLS) {
		p.portErrorf(protocolPorts.Key, "tls", "a shared load balancer has no TLS listeners; use https, or %s", remedy)
	}
	if l := s.Access.List; l != nil && len(l.GroupIDs) > 1 {
		p.Errorf(aclID.Key, strings.Join(l.GroupIDs, ","), "a shared load balancer takes one IP group; merge them, or %s", remedy)
	}
}

// gateway checks the settings of class dnat, which can only forward ports.
func (p *parser) gateway() {
	s := p.spec
	s.Gateway = gatewayID.Read(p.Reader)
	if s.Class.V != DNAT {
		if s.Gateway.Given && !s.Class.Invalid {
			p.Errorf(s.Gateway.Key, s.Gateway.Text, "only class dnat uses a NAT gateway; set %s: dnat, or remove this key to get a load balancer", class.Key)
		}
		return
	}
	if !s.Gateway.Given && !s.Gateway.Invalid {
		p.Errorf(s.Class.Key, s.Class.Text, "add %s, the id of the NAT gateway", gatewayID.Key)
	}
	if !s.Address.LoadBalancerIP.Is4() {
		p.Errorf("spec.loadBalancerIP", p.in.Service.Spec.LoadBalancerIP, "class dnat needs the address of an existing EIP here")
	}
	refuse := func(when bool, key, what string) {
		if when {
			p.Errorf(key, "", "a NAT gateway cannot %s; remove the setting, or use %s: dedicated", what, class.Key)
		}
	}
	refuse(len(s.Access.Ranges) > 0, "spec.loadBalancerSourceRanges", "filter clients")
	refuse(s.Access.List != nil && s.Access.List.Enabled, aclID.Key, "filter clients")
	refuse(!s.all(model.Protocol.IsLayer4), protocolPorts.Key, "end HTTP or TLS")
	refuse(s.Members.Mode == backends.Pods, "spec.allocateLoadBalancerNodePorts", "forward to pods")
	refuse(s.Address.IPv6 && !s.Address.IPv6Optional, "spec.ipFamilies", "carry IPv6")
	p.ignore(s.Address.IPv6 && s.Address.IPv6Optional, "spec.ipFamilies", "IPv6", "a NAT gateway cannot carry IPv6")
	used := []string{class.Key, gatewayID.Key, manageGroups.Key, hostNetwork.Key, sourceRanges.Key, aclID.Key, protocolPorts.Key}
	for _, e := range p.Effective {
		p.ignore(e.Source == setting.Annotation && !slices.Contains(used, e.Key), e.Key, e.Value, "class dnat has no load balancer to apply it to")
	}
}
