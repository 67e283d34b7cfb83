package spec

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/setting"
)

// annotation is a setting by itself, on a Service that has what it needs.
type annotation struct {
	// lb and nlb are its keys for either kind of balancer.
	lb, nlb string
	needs   edit
	read    func(*Spec) any
	// unset is what holds without it, and after a refusal.
	unset  any
	values means
	// refused are texts that give an error with the remedy.
	refused []string
	remedy  string
}

type means map[string]any

var (
	booleans    = means{"true": true, "TRUE": true, "True": true, "t": true, "1": true, "yes": true, "false": false, "False": false, "F": false, "0": false}
	notBooleans = []string{"2", "ture", `"true"`}
	subnets     = means{aSubnet: aSubnet}
	notSubnets  = []string{"subnet-1", aGroup, aSubnet + "," + aSubnet}
	groupLists  = means{aGroup: []string{aGroup}, anotherGroup + " , " + aGroup + "," + anotherGroup + ",": []string{aGroup, anotherGroup}}
	bandwidths  = means{"50": 50, "50Mbps": 50, "50 mbps": 50, "1": 10, "99999": 8192}
	listModes   = means{"All": config.ModeAll, "frontend": config.ModeFrontend, "Backend": config.ModeBackend, "NONE": config.ModeNone}
	freeform    = means{`{"team":"shop"}`: api.Tags{"team": "shop"}}
	defined     = means{`{"ops":{"cost":42}}`: api.DefinedTags{"ops": {"cost": json.RawMessage("42")}}}
	tlsChoices  = means{
		`{"CipherSuiteName":"modern","Protocols":["TLSv1.2","TLSv1.3"]}`: "modern [TLSv1.2 TLSv1.3]", `{"ciphersuitename":"modern","protocols":"tlsv1.2"}`: "modern [TLSv1.2]",
	}
)

func probeOf(s *Spec) api.HealthChecker { return s.Backends.ProbeOf(s.Ports[0]) }

func secretOf(t TLS) string {
	if t.Secret == nil {
		return ""
	}
	return t.Secret.Ref()
}

var annotations = []annotation{
	{lb: keyB + "internal", nlb: keyN + "internal", read: func(s *Spec) any { return s.Address.Internal.V }, unset: false,
		values: booleans, refused: notBooleans, remedy: "use true or false"},
	{lb: "hawser.io/internal", nlb: "hawser.io/internal", read: func(s *Spec) any { return s.Address.Internal.V }, unset: false,
		values: means{"true": true, "yes": true, "false": false}, refused: notBooleans, remedy: "use true or false"},
	{lb: keyB + "subnet1", nlb: keyN + "subnet", read: func(s *Spec) any { return s.Balancer.Subnet1.V }, unset: "",
		values: subnets, refused: notSubnets, remedy: "use the OCID of a subnet"},
	{lb: keyB + "subnet2", read: func(s *Spec) any { return s.Balancer.Subnet2.V }, unset: "", values: subnets, refused: notSubnets, remedy: "use the OCID of a subnet"},
	{lb: keyO + "compartment-id", nlb: keyO + "compartment-id", read: func(s *Spec) any { return s.Balancer.Compartment.V }, unset: "",
		values:  means{"ocid1.compartment.oc1..a": "ocid1.compartment.oc1..a", "ocid1.tenancy.oc1..a": "ocid1.tenancy.oc1..a"},
		refused: []string{"production", aSubnet}, remedy: "use the OCID of a compartment"},
	{lb: keyB + "shape", read: func(s *Spec) any { return s.Balancer.Shape.V }, unset: "",
		values:  means{"400Mbps": "400Mbps", "400MBPS": "400Mbps", "10mbps-micro": "10Mbps-Micro", "flexible": "flexible", "Flexible": "flexible"},
		refused: []string{"400", "flex", "Mbps", "1Gbps"}, remedy: "use flexible, or a fixed shape such as 100Mbps"},
	{lb: keyB + "shape-flex-min", read: func(s *Spec) any { return s.Balancer.Min.V }, unset: 0, values: bandwidths, refused: []string{"ten", "1.5"}, remedy: "use a number of Mbps"},
	{lb: keyB + "shape-flex-max", read: func(s *Spec) any { return s.Balancer.Max.V }, unset: 0, values: bandwidths, refused: []string{"1Gbps", `"100"`}, remedy: "use a number of Mbps"},
	{lb: keyO + "loadbalancer-policy", read: func(s *Spec) any { return s.Backends.Policy }, unset: "ROUND_ROBIN",
		values:  means{"ROUND_ROBIN": "ROUND_ROBIN", "LEAST_CONNECTIONS": "LEAST_CONNECTIONS", "ip_hash": "IP_HASH"},
		refused: []string{"FIVE_TUPLE", "round-robin"}, remedy: "use ROUND_ROBIN, LEAST_CONNECTIONS or IP_HASH"},
	{nlb: keyN + "backend-policy", read: func(s *Spec) any { return s.Backends.Policy }, unset: "FIVE_TUPLE",
		values:  means{"FIVE_TUPLE": "FIVE_TUPLE", "THREE_TUPLE": "THREE_TUPLE", "two_tuple": "TWO_TUPLE"},
		refused: []string{"IP_HASH"}, remedy: "use FIVE_TUPLE, THREE_TUPLE or TWO_TUPLE"},
	{lb: keyB + "health-check-retries", nlb: keyN + "health-check-retries", read: func(s *Spec) any { return probeOf(s).Retries }, unset: 3,
		values: means{"1": 1, "05": 5, "100": 100}, refused: []string{"0", "101", `"5"`, "three"}, remedy: "use a whole number from 1 to 100"},
	{lb: keyB + "health-check-timeout", nlb: keyN + "health-check-timeout", read: func(s *Spec) any { return probeOf(s).Timeout }, unset: 3000,
		values: means{"1500": 1500}, refused: []string{"3s", "-1", "1,500"}, remedy: "use a whole number from 1 to 600000"},
	{lb: keyB + "health-check-interval", read: func(s *Spec) any { return probeOf(s).Interval }, unset: 10_000,
		values: means{"1000": 1000, "1800000": 1_800_000}, refused: []string{"999", "1800001"}, remedy: "use a whole number from 1000 to 1800000"},
	{nlb: keyN + "health-check-interval", read: func(s *Spec) any { return probeOf(s).Interval }, unset: 10_000,
		values: means{"10000": 10_000, "1800000": 1_800_000}, refused: []string{"3000", "1800001"}, remedy: "use a whole number from 10000 to 1800000"},
	{lb: keyB + "backend-protocol", needs: secure, read: func(s *Spec) any { return s.Ports[0].Listener + " " + s.Listeners.Front.CipherSuite }, unset: "TCP ",
		values:  means{"TCP": "TCP ", "http": "HTTP ", "gRPC": "GRPC oci-default-http2-ssl-cipher-suite-v1"},
		refused: []string{"HTTPS", "UDP"}, remedy: "use TCP, HTTP or GRPC"},
	{lb: keyB + "connection-idle-timeout", read: func(s *Spec) any { return s.Listeners.IdleSeconds }, unset: 0,
		values: means{"1": 1, "7200": 7200}, refused: []string{"0", "7201", "60s"}, remedy: "use a whole number from 1 to 7200"},
	{lb: keyB + "connection-proxy-protocol-version", read: func(s *Spec) any { return s.Listeners.ProxyVersion }, unset: 0,
		values: means{"1": 1, "2": 2}, refused: []string{"3", "v2"}, remedy: "use a whole number from 1 to 2"},
	{nlb: keyN + "is-ppv2-enabled", read: func(s *Spec) any { return s.Listeners.ProxyVersion }, unset: 0, values: means{"true": 2, "TRUE": 2, "false": 0}},
	{lb: keyB + "ssl-ports", needs: with(keyB+"tls-secret", "front"), read: func(s *Spec) any { return [2]bool{s.Ports[0].TLS, s.Ports[1].TLS} }, unset: [2]bool{},
		values:  means{"443": [2]bool{false, true}, "80, 443": [2]bool{true, true}, `["443",8443]`: [2]bool{false, true}},
		refused: []string{"https", "65536", "*"}, remedy: "use a whole number from 1 to 65535"},
	{lb: keyB + "tls-secret", needs: with(keyB+"ssl-ports", "443"), read: func(s *Spec) any { return secretOf(s.Listeners.Front) }, unset: "",
		values: means{"www.example": "shop/www.example", "shop/www": "shop/www"}, refused: []string{"a/b/c", "Front"}, remedy: "use a Secret, as NAME or NAMESPACE/NAME"},
	{lb: "oci-load-balancer.oraclecloud.com/tls-certificate-map", needs: with(keyB+"ssl-ports", "443"), read: func(s *Spec) any { return s.Listeners.Front.Map.V },
		unset: "", values: means{"site.certs": "site.certs"}, refused: []string{"shop/certs", "Certs"}, remedy: "use the name of a ConfigMap in the Service's namespace"},
	{lb: keyB + "tls-backendset-secret", needs: with(keyB+"ssl-ports", "443"), read: func(s *Spec) any { return secretOf(s.Listeners.Back) }, unset: "",
		values: means{"back": "shop/back"}, refused: []string{"shop/"}, remedy: "use a Secret, as NAME or NAMESPACE/NAME"},
	{lb: keyO + "oci-load-balancer-listener-ssl-config", needs: secure, unset: " []",
		read:   func(s *Spec) any { return fmt.Sprint(s.Listeners.Front.CipherSuite, " ", s.Listeners.Front.Protocols) },
		values: tlsChoices, refused: []string{`{"CipherSuiteName":modern}`}, remedy: "invalid JSON at line 1, column 20"},
	{lb: keyO + "oci-load-balancer-backendset-ssl-config", needs: secure, unset: " []",
		read:   func(s *Spec) any { return fmt.Sprint(s.Listeners.Back.CipherSuite, " ", s.Listeners.Back.Protocols) },
		values: tlsChoices, refused: []string{`["TLSv1.2"]`}, remedy: "write the JSON as an object"},
	{lb: keyO + "oci-load-balancer-rule-sets", read: func(s *Spec) any { return s.Listeners.RuleSets }, unset: map[string]api.RuleSet(nil),
		values: means{
			"": map[string]api.RuleSet{}, "{}": map[string]api.RuleSet{},
			`{"a":{"items":[{"action":"X"}]}}`: map[string]api.RuleSet{"a": {Name: "a", Items: []json.RawMessage{json.RawMessage(`{"action":"X"}`)}}},
		}, refused: []string{`[]`, `{"a":[]}`}, remedy: `write the JSON as an object of rule sets, such as {"name":{"items":[...]}}`},
	{lb: keyO + "oci-network-security-groups", nlb: keyN + "oci-network-security-groups", read: func(s *Spec) any { return s.Access.Groups.V }, unset: []string(nil),
		values: groupLists, refused: []string{aSubnet}, remedy: "use the OCID of a network security group"},
	{lb: keyB + "security-list-management-mode", read: func(s *Spec) any { return s.Access.Mode }, unset: config.ModeAll,
		values: listModes, refused: []string{"Non", "SL-All"}, remedy: "use All, Frontend, Backend or None"},
	{nlb: keyN + "security-list-management-mode", read: func(s *Spec) any { return s.Access.Mode }, unset: config.ModeNone,
		values: listModes, refused: []string{"NSG"}, remedy: "use All, Frontend, Backend or None"},
	{lb: keyO + "security-rule-management-mode", nlb: keyO + "security-rule-management-mode", read: func(s *Spec) any { return s.Access.Mode }, unset: config.ModeBackend,
		needs:   func(s *corev1.Service) { with(prefixOf(s)+"security-list-management-mode", "Backend")(s) },
		values:  means{"SL-All": config.ModeAll, "sl-frontend": config.ModeFrontend, "SL-Backend": config.ModeBackend, "nsg": ModeNSG, "None": config.ModeNone},
		refused: []string{"All"}, remedy: "use SL-All, SL-Frontend, SL-Backend, NSG or None"},
	{lb: keyO + "oci-backend-network-security-group", nlb: keyO + "oci-backend-network-security-group", needs: inNSG, unset: []string(nil),
		read: func(s *Spec) any { return s.Access.NodeGroups.V }, values: groupLists, refused: []string{"nodes"}, remedy: "use the OCID of a network security group"},
	{lb: keyO + "node-label-selector", nlb: keyN + "node-label-selector", read: func(s *Spec) any { return fmt.Sprint(s.Backends.Selector.V) }, unset: "<nil>",
		values:  means{"pool=edge": "pool=edge", "pool in (a, b), !spot": "pool in (a,b),!spot"},
		refused: []string{"pool: edge", "pool in a"}, remedy: "use a label selector, such as pool=edge"},
	{lb: keyO + "initial-freeform-tags-override", nlb: keyN + "initial-freeform-tags-override", read: func(s *Spec) any { return s.Balancer.Tags }, unset: api.Tags(nil),
		values: freeform, refused: []string{`{"cost":42}`}, remedy: "write the JSON as an object of texts"},
	{nlb: keyN + "freeform-tags", read: func(s *Spec) any { return s.Balancer.Tags }, unset: api.Tags(nil), values: freeform, refused: []string{"team=shop"}, remedy: "invalid JSON"},
	{lb: keyO + "initial-defined-tags-override", nlb: keyN + "initial-defined-tags-override", read: func(s *Spec) any { return s.Balancer.DefinedTags }, unset: api.DefinedTags{},
		values: defined, refused: []string{`{"cost":"42"}`}, remedy: "write the JSON as an object of namespaces"},
	{nlb: keyN + "defined-tags", read: func(s *Spec) any { return s.Balancer.DefinedTags }, unset: api.DefinedTags{}, values: defined},
	{lb: keyO + "ingress-ip-mode", nlb: keyO + "ingress-ip-mode", read: func(s *Spec) any { return s.Proxied() }, unset: false,
		values: means{"proxy": true, "Proxy": true, "vip": false}, refused: []string{"direct"}, remedy: "use Proxy or VIP"},
	{nlb: keyN + "is-preserve-source", needs: local, read: func(s *Spec) any { return s.Backends.PreserveSource }, unset: true,
		values: booleans, refused: notBooleans, remedy: "use true or false"},
	{nlb: keyN + "external-ip-only", read: func(s *Spec) any { return s.Address.PublicOnly }, unset: false, values: booleans, refused: notBooleans, remedy: "use true or false"},
	{lb: keyO + "reserved-ips", nlb: keyO + "reserved-ips", read: func(s *Spec) any { return s.Address.Reserved }, unset: netip.Addr{},
		values: means{"192.0.2.1": netip.MustParseAddr("192.0.2.1")}, refused: []string{"ocid1.publicip.oc1.phx.a"}, remedy: "use an IP address"},
	{
		lb: keyO + "reserved-private-ips", nlb: keyO + "reserved-private-ips", read: func(s *Spec) any { return s.Address.ReservedPrivate.V }, unset: netip.Addr{},
		needs:  func(s *corev1.Service) { with(prefixOf(s)+"internal", "true")(s) },
		values: means{"10.0.0.9": netip.MustParseAddr("10.0.0.9")}, refused: []string{"ocid1.privateip.oc1.phx.a"}, remedy: "use an IP address",
	},
	{nlb: keyN + "assigned-private-ipv4", read: func(s *Spec) any { return s.Address.Private4.V }, unset: netip.Addr{},
		values: means{"10.0.0.9": netip.MustParseAddr("10.0.0.9")}, refused: []string{"10.0.0.9/32", "10.0.0.09"}, remedy: "use an IP address"},
	{nlb: keyN + "assigned-ipv6", read: func(s *Spec) any { return s.Address.Private6.V }, unset: netip.Addr{},
		values: means{"2001:DB8::9": netip.MustParseAddr("2001:db8::9")}, refused: []string{"[2001:db8::9]"}, remedy: "use an IP address"},
	{lb: keyO + "load-balancer-type", read: func(s *Spec) any { return s.Kind }, unset: api.LB, values: means{"lb": api.LB, "LB": api.LB, "nlb": api.NLB, "NLB": api.NLB}},
	{lb: corev1.AnnotationLoadBalancerSourceRangesKey, nlb: corev1.AnnotationLoadBalancerSourceRangesKey, read: func(s *Spec) any { return fmt.Sprint(s.Access.Ranges) }, unset: "[]",
		values:  means{"198.51.100.7/24, 192.0.2.1": "[192.0.2.1/32 198.51.100.0/24]", "0.0.0.0/0": "[]"},
		refused: []string{"198.51.100.0/33"}, remedy: "use a CIDR range"},

	{lb: keyH + "load-balancer-id", read: func(s *Spec) any { return string(s.Kind) + s.Balancer.Existing.V }, unset: "lb",
		values: means{anLB: "lb" + anLB, anNLB: "nlb" + anNLB}, refused: []string{aSubnet}, remedy: "use the OCID of a load balancer or network load balancer"},
	{lb: keyH + "freeform-tags", nlb: keyH + "freeform-tags", read: func(s *Spec) any { return s.Balancer.ManagedTags.V }, unset: api.Tags(nil),
		values: freeform, refused: []string{`{"cost":42}`}, remedy: "write the JSON as an object of texts"},
	{lb: keyH + "load-balancer-name", nlb: keyH + "load-balancer-name", read: func(s *Spec) any { return s.Balancer.Name.V }, unset: "",
		values: means{"Café door": "Café door"}, refused: []string{"two\nlines"}, remedy: "use up to 255 printable characters"},
	{lb: keyH + "max-backends", nlb: keyH + "max-backends", read: func(s *Spec) any { return s.Backends.Limit }, unset: 100,
		values: means{"512": 512}, refused: []string{"0", "513"}, remedy: "use a whole number from 1 to 512"},
	{lb: keyH + "health-check-protocol", nlb: keyH + "health-check-protocol", read: func(s *Spec) any { return DescribeProbe(probeOf(s)) },
		unset: "HTTP /healthz on port 10256 every 10000 ms", values: means{"tcp": "TCP on port 10256 every 10000 ms"}, refused: []string{"UDP"}, remedy: "use HTTP, TCP or HTTPS"},
	{lb: keyH + "health-check-port", nlb: keyH + "health-check-port", needs: local, read: func(s *Spec) any { return probeOf(s).Port }, unset: 31000,
		values: means{"8080": 8080, "Node-Port": 30080}, refused: []string{"0", "65536"}, remedy: "use a port number, or node-port"},
	{lb: keyH + "health-check-path", nlb: keyH + "health-check-path", read: func(s *Spec) any { return probeOf(s).Path }, unset: "/healthz",
		values: means{"/ready?x=1": "/ready?x=1"}, refused: []string{"ready"}, remedy: "use a path that begins with /"},
	{lb: keyH + "source-ranges-enforced-elsewhere", nlb: keyH + "source-ranges-enforced-elsewhere", read: func(s *Spec) any { return s.Access.EnforcedElsewhere },
		unset:  false,
		values: means{"true": true}, refused: notBooleans, remedy: "use true or false"},
	{lb: keyH + "outside-nodes", nlb: keyH + "outside-nodes", read: func(s *Spec) any { return s.Backends.Outside.V }, unset: false,
		values: means{"true": true}, refused: notBooleans, remedy: "use true or false"},
	{
		lb: keyH + "transfer-from", nlb: keyH + "transfer-from", read: func(s *Spec) any { return s.Transfer.From.V }, unset: "",
		values: means{"192.0.2.7": "192.0.2.7"}, refused: []string{"shop/web"}, remedy: "use the id or the IP address",
	},
	{
		lb: keyH + "transfer-to", nlb: keyH + "transfer-to", read: func(s *Spec) any { return s.Transfer.To.V }, unset: "",
		values: means{"0b5a4c1e-7d2f-4e55-9a01-3c6d8e9f0a12": "0b5a4c1e-7d2f-4e55-9a01-3c6d8e9f0a12"}, refused: []string{"shop/web"}, remedy: "use the metadata.uid",
	},
	{lb: keyH + "paused", nlb: keyH + "paused", read: func(s *Spec) any { return s.Paused }, unset: false, values: means{"true": true}, refused: notBooleans, remedy: "use true or false"},
}

func prefixOf(s *corev1.Service) string {
	if s.Annotations[keyO+"load-balancer-type"] == "nlb" {
		return keyN
	}
	return keyB
}

func TestEveryAnnotationByItself(t *testing.T) {
	var tested []string
	for _, a := range annotations {
		for kind, key := range map[string]string{"lb": a.lb, "nlb": a.nlb} {
			if key == "" {
				continue
			}
			tested = append(tested, key)
			t.Run(kind+" "+key, func(t *testing.T) { a.test(t, key, all(map[string]edit{"nlb": asNLB}[kind], a.needs)) })
		}
	}
	assert.ElementsMatch(t, Table.Keys(), slices.Compact(slices.Sorted(slices.Values(tested))))
}

func (a annotation) test(t *testing.T, key string, base edit) {
	assert.Equal(t, a.unset, a.read(parse(base)), "without it")
	if _, special := a.values[""]; !special {
		assert.Equal(t, a.unset, a.read(parse(base, with(key, ""))), "empty")
	}
	for text, want := range a.values {
		for _, written := range []string{text, " " + text + "\n"} {
			s := parse(base, with(key, written))
			assert.Empty(t, told(s.Findings), "%q", written)
			assert.Equal(t, want, a.read(s), "%q", written)
		}
	}
	for _, text := range a.refused {
		s := parse(base, with(key, text))
		require.True(t, setting.HasError(s.Findings), "%q", text)
		assert.Contains(t, told(s.Findings), fmt.Sprintf("error %s=%q: %s", key, text, a.remedy))
		assert.Equal(t, a.unset, a.read(s), "%q", text)
	}
}

// A key of the other kind of balancer must never pass in silence.
func TestAKeyOfTheOtherKindIsReported(t *testing.T) {
	for _, a := range annotations {
		for kind, key := range map[string]string{"nlb": a.lb, "lb": a.nlb} {
			if key == "" || a.lb == a.nlb || strings.HasPrefix(key, keyH) || key == keyO+"load-balancer-type" {
				continue
			}
			for text := range a.values {
				assert.Contains(t, told(parse(with(keyO+"load-balancer-type", kind, key, text)).Findings), key, "on an %s", kind)
			}
		}
	}
}
