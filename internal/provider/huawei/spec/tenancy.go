package spec

import (
	"path"
	"slices"

	"hawser.io/hawser/internal/setting"
)

const groupControl = "Control"

var (
	paused = setting.Declare(Table, setting.Bool, setting.Info{
		Group: groupControl, Key: own + "paused",
		Doc: "Hawser changes nothing in the cloud for this Service, not even its members, and does not finish deleting it. Traffic flows as before.",
	})
	trustedNamespaces = setting.Declare(Table, setting.List(setting.Pattern("a namespace, in which * stands for any text", `[a-z0-9*-]{1,63}`)), setting.Info{
		Group: groupControl, Field: option + "existing-resource-namespaces",
		Doc: "When set, only Services in these namespaces may name an existing load balancer, EIP, NAT gateway or server certificate; `[]` allows none. " +
			"Only they may add listeners to the load balancer of a Service in another namespace.",
	})
)

// control reads what limits Hawser itself, and refuses names of resources that the namespace may not use.
func (p *parser) control() {
	s, namespace := p.spec, p.in.Service.Namespace
	s.Paused = paused.Read(p.Reader).V
	allowed := trustedNamespaces.Read(p.Reader)
	s.Trusted = slices.ContainsFunc(allowed.V, func(pattern string) bool {
		matches, _ := path.Match(pattern, namespace)
		return matches
	})
	// A manifest that is checked offline may lack its namespace.
	if !allowed.Given || s.Trusted || namespace == "" {
		return
	}
	refuse := func(key, value string) {
		if value != "" {
			p.Errorf(key, value, "namespace %s may not name existing cloud resources; remove this, or have the namespace added to %s in the ConfigMap", namespace, allowed.Key)
		}
	}
	for _, v := range []setting.Value[string]{s.Balancer.ID, s.Address.EIPID, s.Address.CustomEIPID, s.Gateway} {
		refuse(v.Key, v.V)
	}
	refuse(certificateID.Key, s.Listeners.CertificateID)
	for _, id := range s.Listeners.SNI {
		refuse(sniIDs.Key, id)
	}
	if wanted := s.Address.Wanted; wanted.IsValid() && !wanted.IsPrivate() {
		refuse("spec.loadBalancerIP", wanted.String())
	}
}
