package servers

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
)

func TestEverySpellingOfAProviderID(t *testing.T) {
	const id = "0a1b2c3d-0000-4000-8000-00000000abcd"
	for providerID, want := range map[string]string{
		id:                                     id,
		"0A1B2C3D-0000-4000-8000-00000000ABCD": id,
		"huaweicloud://" + id:                  id,
		"huaweicloud:///" + id:                 id,
		"openstack:///" + id:                   id,
		"openstack://eu-de/" + id:              id,
		"":                                     "",
		"k3s://" + id:                          "",
		"rke2://worker-1":                      "",
		"huaweicloud://worker-1":               "",
		"huaweicloud://" + id + "/x":           "",
		"HuaweiCloud://" + id:                  id,
		"huaweicloud://x" + id:                 "",
		"huaweicloud:////" + id:                "",
		"openstack://" + id:                    "",
		"openstack://a/b/" + id:                "",
		"urn:uuid:" + id:                       "",
		"0a1b2c3d00004000800000000000abcd":     "",
		"0a1b2c3d-0000-4000-8000-00000000abcg": "",
	} {
		got, ok := new(Servers).ServerID(providerID)
		assert.Equal(t, want, got, providerID)
		assert.Equal(t, want != "", ok, providerID)
	}
}

func TestEveryFormForNewNodesIsReadBack(t *testing.T) {
	const id = "0a1b2c3d-0000-4000-8000-00000000abcd"
	for format, want := range map[string]string{
		"": id, "bare": id, "huaweicloud://": "huaweicloud://" + id, "huaweicloud:///": "huaweicloud:///" + id, "openstack:///": "openstack:///" + id,
	} {
		cfg, err := config.Parse([]byte("[Global]\nregion=r1\naccess-key=a\nsecret-key=s\nprovider-id-format=" + format))
		require.NoError(t, err)
		s := New(nil, cfg)
		assert.Equal(t, want, s.ProviderID(id))
		got, _ := s.ServerID(want)
		assert.Equal(t, id, got)
	}
}

func TestOnlyADeletedServerIsGone(t *testing.T) {
	for status, want := range map[string]cloud.Power{
		"DELETED": cloud.Gone, "SOFT_DELETED": cloud.Stopped, "SHUTOFF": cloud.Stopped,
		"ACTIVE": cloud.Running, "ERROR": cloud.Running, "REBOOT": cloud.Running, "": cloud.Running,
	} {
		assert.Equal(t, want, powerOf(status), status)
	}
}

func ips(texts ...string) (parsed []netip.Addr) {
	for _, text := range texts {
		parsed = append(parsed, netip.MustParseAddr(text))
	}
	return parsed
}

func TestNICOrderFlaps(t *testing.T) {
	addresses := []api.ServerAddress{
		{Addr: "10.0.9.7", Type: "fixed", PortID: "z", Primary: true},
		{Addr: "2001:db8::7", Type: "fixed", PortID: "z", Primary: true},
		{Addr: "203.0.113.7", Type: "floating", PortID: "z", Primary: true},
		{Addr: "10.0.10.7", Type: "fixed", PortID: "a"},
		{Addr: "10.0.2.7", Type: "fixed", PortID: "b"},
		{Addr: "", Type: "fixed", PortID: "c"},
	}
	rapid.Check(t, func(t *rapid.T) {
		server := api.Server{
			AccessIPv4: rapid.SampledFrom([]string{"", "203.0.113.7", "10.0.2.7"}).Draw(t, "accessIPv4"),
			Addresses:  map[string][]api.ServerAddress{"vpc": rapid.Permutation(addresses).Draw(t, "order")},
		}
		assert.Equal(t, []cloud.NIC{
			{ID: "z", Network: "vpc", Primary: true, Fixed: ips("10.0.9.7", "2001:db8::7"), Floating: ips("203.0.113.7")},
			{ID: "b", Network: "vpc", Fixed: ips("10.0.2.7")},
			{ID: "a", Network: "vpc", Fixed: ips("10.0.10.7")},
		}, nicsOf(server))
	})
}

func TestAccessAddressCountsAsFloating(t *testing.T) {
	server := api.Server{AccessIPv4: "203.0.113.8", Addresses: map[string][]api.ServerAddress{"vpc": {{Addr: "10.0.1.8"}}}}
	assert.Equal(t, []cloud.NIC{{Network: "vpc", Fixed: ips("10.0.1.8"), Floating: ips("203.0.113.8")}}, nicsOf(server))
}
