package node

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
)

var twoNICs = &cloud.Server{NICs: []cloud.NIC{
	{
		Network:  "a",
		Fixed:    []netip.Addr{netip.MustParseAddr("10.0.1.9"), netip.MustParseAddr("2001:db8::9")},
		Floating: []netip.Addr{netip.MustParseAddr("203.0.113.9")},
	},
	{Network: "b", Fixed: []netip.Addr{netip.MustParseAddr("10.0.2.9")}},
}}

// parse reads addresses such as "I=10.0.0.1 E=203.0.113.1 H=name".
func parse(text string) (addresses []corev1.NodeAddress) {
	kinds := map[byte]corev1.NodeAddressType{'I': corev1.NodeInternalIP, 'E': corev1.NodeExternalIP, 'H': corev1.NodeHostName}
	for field := range strings.FieldsSeq(text) {
		addresses = append(addresses, corev1.NodeAddress{Type: kinds[field[0]], Address: field[2:]})
	}
	return addresses
}

func nodeWith(nodeIP, addresses string) *corev1.Node {
	node := &corev1.Node{Status: corev1.NodeStatus{Addresses: parse(addresses)}}
	if nodeIP != "" {
		node.Annotations = map[string]string{cloudproviderapi.AnnotationAlphaProvidedIPAddr: nodeIP}
	}
	return node
}

func TestAddresses(t *testing.T) {
	for name, c := range map[string]struct {
		nodeIP string
		nets   networks
		want   string
	}{
		"eip-shown-as-internal": {want: "I=10.0.1.9 I=2001:db8::9 I=10.0.2.9 E=203.0.113.9 H=edge-a"},
		"node-ip-comes-first":   {nodeIP: "10.0.2.9", want: "I=10.0.2.9 I=10.0.1.9 I=2001:db8::9 E=203.0.113.9 H=edge-a"},
		"node-ip-listed-twice":  {nodeIP: "203.0.113.9", want: "I=203.0.113.9 I=10.0.1.9 I=2001:db8::9 I=10.0.2.9 H=edge-a"},
		"dual-stack node IP unknown to the cloud": {
			nodeIP: "2001:DB8:0::9,192.168.0.9", want: "I=2001:db8::9 I=192.168.0.9 I=10.0.1.9 I=10.0.2.9 E=203.0.113.9 H=edge-a",
		},
		"public network":   {nets: networks{public: []string{"b"}}, want: "I=10.0.1.9 I=2001:db8::9 E=203.0.113.9 E=10.0.2.9 H=edge-a"},
		"internal network": {nets: networks{internal: []string{"b"}}, want: "I=10.0.2.9 E=203.0.113.9 H=edge-a"},
		"node IP beats networks": {nodeIP: "10.0.2.9", nets: networks{public: []string{"b"}, internal: []string{"c"}},
			want: "I=10.0.2.9 E=203.0.113.9 H=edge-a"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, parse(c.want), addressesOf(nodeWith(c.nodeIP, "I=10.9.9.9 H=edge-a"), twoNICs, c.nets))
		})
	}
}

func TestServerWithoutAddressesWipesNone(t *testing.T) {
	assert.Empty(t, addressesOf(nodeWith("", "I=10.0.1.9 H=edge-a"), &cloud.Server{}, networks{}))
}

func TestNodeIsSettledOnceItShowsWhatTheFrameworkWouldWrite(t *testing.T) {
	for _, c := range []struct {
		nodeIP, shown string
		want          bool
	}{
		{"", "I=10.0.1.9 I=2001:db8::9 I=10.0.2.9 E=203.0.113.9 H=a", true},
		{"", "I=10.0.2.9 I=10.0.1.9 I=2001:db8::9 E=203.0.113.9 H=a", false},
		{"10.0.2.9", "I=10.0.2.9 E=203.0.113.9 H=a", true},
		{"10.0.2.9", "I=10.0.2.9 H=a", false},
		{"junk", "I=10.0.1.9 I=2001:db8::9 I=10.0.2.9 E=203.0.113.9", false},
	} {
		node := nodeWith(c.nodeIP, c.shown)
		assert.Equal(t, c.want, hasAddresses(node, addressesOf(node, twoNICs, networks{})), c)
	}
}
