package config

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hawser.io/hawser/internal/setting"
)

func TestTheAddressFilterShowsInTheEffectiveSettings(t *testing.T) {
	cfg := parse(t, instance+"nodes:\n  internalIPSubnets: ocid1.subnet.oc1..a, ocid1.subnet.oc1..b\n"+
		"  internal-ip-cidrs:\n  - 10.0.2.7/24\n  - 2001:db8::/64\n  internalIpFamilies: [ipv6, IPv4]")
	assert.Empty(t, cfg.Warnings)
	assert.Subset(t, cfg.Effective(), []setting.Effective{
		{Key: "nodes.internalIPSubnets", Value: "ocid1.subnet.oc1..a,ocid1.subnet.oc1..b", Source: setting.CloudConfig},
		{Key: "nodes.internalIPCIDRs", Value: "10.0.2.0/24,2001:db8::/64", Source: setting.CloudConfig},
		{Key: "nodes.internalIPFamilies", Value: "IPv6,IPv4", Source: setting.CloudConfig},
	})
}

func TestMistakesInTheAddressFilterAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"nodes: {internalIPCIDRs: 10.0.2.7}":           `line 2: nodes.internalIPCIDRs has the invalid value "10.0.2.7": set it to CIDRs`,
		"nodes: {internalIPCIDRs: {a: b}}":             "set it to a list of plain values",
		"nodes: {internalIPSubnets: ocid1.vcn.oc1..a}": "an OCID that starts with ocid1.subnet.",
		"nodes: {internalIPFamilies: [4]}":             `the invalid value "4": set it to IPv4, IPv6`,
		"nodes: {internalIPFamily: IPv4}":              `"internalIPFamily" is unknown in this place: correct or remove it; the nearest known key is nodes.internalIPFamilies`,
		"nodes: {cidrs: 10.0.2.0/24}":                  `line 2: the key "cidrs" is unknown`,
		"nodes:\ninternalIPCIDRs: 10.0.2.0/24":         "the nearest known key is nodes.internalIPCIDRs",
		"node: {internalIPCIDRs: 10.0.2.0/24}":         `"node" is unknown in this place: correct or remove it; the nearest known key is nodes`,
		"nodes: 10.0.2.0/24":                           `nodes must hold lines of the form "key: value"`,
	} {
		_, err := Parse([]byte(instance + text))
		assert.ErrorContains(t, err, want, text)
	}
}
