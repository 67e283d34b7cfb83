package huawei_test

import (
	"testing"

	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func TestOnlyListedNamespacesNameExistingResources(t *testing.T) {
	r := rig.New(t)
	r.SetDefaults(`{"existing-resource-namespaces":["infra","team-*"]}`)
	eip, id := addEIP(r), addBalancer(r, inSubnet(r))
	certificate, _ := addCertificate(r, "shop.example")
	const why = "namespace shop may not name existing cloud resources"
	for _, annotations := range [][]string{
		{"elb.id", id}, {"elb.eip-id", eip.ID}, {"elb.custom-eip-id", eip.ID}, {"elb.default-tls-container-ref", certificate}, {"elb.class", "dnat", "natgateway.id", "any"},
	} {
		refused(r, r.Service("web", annotations...), why)
	}
	byAddress := r.Service("by-address")
	byAddress.Spec.LoadBalancerIP = eip.Address.String()
	refused(r, byAddress, why)

	r.Service("own", newEIP, rig.PublicIP).Converge()
	trusted := r.Service("trusted", "elb.id", id)
	trusted.Namespace = "team-a"
	trusted.Converge()
}

func TestNoServiceUsesWhatIsAnotherNamespaces(t *testing.T) {
	r := rig.New(t)
	r.Secrets["shop"] = tlsSecret(traffic.NewCertificate(t, "shop.example"))
	holder := r.Service("holder", newEIP, rig.PublicIP, "hawser.io/tls-secret", "shop")
	holder.Converge()
	foreign := func(annotations ...string) *rig.Service {
		s := r.Service("web", annotations...)
		s.Namespace, s.Spec.Ports[0].Port = "other", 81
		return s
	}
	refused(r, foreign("hawser.io/tls-secret", "shop/shop"), "use the name of a Secret in the Service's namespace")
	refused(r, foreign("elb.default-tls-container-ref", holder.Listener(80).CertificateID), "comes from a Secret of another namespace")
	refused(r, foreign("elb.custom-eip-id", holder.Balancer().EIP.ID), "belongs to the Service")
	sharer := foreign("elb.id", holder.Balancer().ID)
	refused(r, sharer, "belongs to a Service in another namespace")

	r.SetDefaults(`{"existing-resource-namespaces":"other"}`)
	sharer.Annotate("elb.protocol-port", "http:81").Converge()
}
