package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/setting"
)

func TestTheAddressFilterShowsInTheEffectiveSettings(t *testing.T) {
	cfg, err := Parse([]byte(minimal + "[nodes]\ninternal_ip_subnets = 0A1B2C3D-0000-4000-8000-00000000ABCD\n" +
		"internal-ip-cidrs = 10.0.2.7/24, 2001:db8::/64\ninternal-ip-families = ipv6 IPV4"))
	require.NoError(t, err)
	assert.Empty(t, cfg.Warnings)
	assert.Subset(t, cfg.Effective(), []setting.Effective{
		{Key: "Nodes.internal-ip-subnets", Value: "0a1b2c3d-0000-4000-8000-00000000abcd", Source: setting.CloudConfig},
		{Key: "Nodes.internal-ip-cidrs", Value: "10.0.2.0/24,2001:db8::/64", Source: setting.CloudConfig},
		{Key: "Nodes.internal-ip-families", Value: "IPv6,IPv4", Source: setting.CloudConfig},
	})
}

func TestMistakesInTheAddressFilterAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"[Nodes]\ninternal-ip-cidrs=10.0.2.7":                              `line 6: [Nodes] internal-ip-cidrs has the invalid value "10.0.2.7": set it to CIDRs`,
		"[Nodes]\ninternal-ip-cidrs=::ffff:10.0.2.0/120":                   "set it to CIDRs",
		"[Nodes]\ninternal-ip-subnets=10.0.2.0/24":                         "ranges go in internal-ip-cidrs",
		"[Nodes]\ninternal-ip-families=dual":                               `the invalid value "dual": set it to IPv4, IPv6`,
		"[Nodes]\ninternal-ip-cidrs=10.0.0.0/8\ninternal-ip-families=IPv6": "holds 10.0.0.0/8, but line 7: [Nodes] internal-ip-families leaves out its family",
		"[Nodes]\ninternal-ip-family=IPv4":                                 `"internal-ip-family" is unknown in this section: correct or remove it; the nearest known key is internal-ip-families under [Nodes]`,
		"[Nodes]\ncidrs=10.0.2.0/24":                                       `line 6: the key "cidrs" is unknown`,
		"[Node]\ninternal-ip-cidrs=10.0.2.0/24":                            "internal-ip-cidrs under [Nodes]",
		"internal-ip-cidrs=10.0.2.0/24":                                    "internal-ip-cidrs under [Nodes]",
	} {
		_, err := Parse([]byte(minimal + text))
		assert.ErrorContains(t, err, want, text)
	}
}
