package spec

import "hawser.io/hawser/internal/provider/huawei/model"

// NamesEIP reports whether the user supplies this EIP. An invalid elb.eip-id matches any EIP.
func (s *Spec) NamesEIP(e model.EIP) bool {
	a := s.Address
	return a.EIPID.V == e.ID || a.CustomEIPID.V == e.ID || a.EIPID.Invalid || a.LoadBalancerIP == model.Addr(e.Address)
}

// NamedIPGroups returns the ids of the IP groups in the user's own access list.
func (s *Spec) NamedIPGroups() []string {
	if list := s.Access.List; list != nil && list.Enabled {
		return list.GroupIDs
	}
	return nil
}

// NamedCertificates maps each certificate id in the settings to its required type.
func (s *Spec) NamedCertificates() map[string]string {
	types := map[string]string{}
	if l := s.Listeners; s.Has(model.Protocol.EndsTLS) {
		for _, id := range append([]string{l.CertificateID}, l.SNI...) {
			types[id] = "server"
		}
		types[l.ClientCAID] = "client"
	}
	delete(types, "")
	return types
}

// HeldBy reports whether the listener occupies the port.
func (p Port) HeldBy(l model.Listener) bool { return l.Occupies(p.Listener, int(p.Port)) }
