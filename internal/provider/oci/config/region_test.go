package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func inRegion(name string) string { return instance + "auth:\n  region: " + name }

func origins(c *Config) (all []string) {
	for _, s := range []Service{Core, LB, NLB, Identity, Auth} {
		all = append(all, c.Origin(s))
	}
	return all
}

func TestOrigins(t *testing.T) {
	for _, name := range []string{"us-phoenix-1", "phx", "PHX", "US-Phoenix-1"} {
		assert.Equal(t, []string{
			"https://iaas.us-phoenix-1.oraclecloud.com", "https://iaas.us-phoenix-1.oraclecloud.com",
			"https://network-load-balancer-api.us-phoenix-1.oci.oraclecloud.com", "https://identity.us-phoenix-1.oci.oraclecloud.com",
			"https://auth.us-phoenix-1.oraclecloud.com",
		}, origins(parse(t, inRegion(name))))
	}
	assert.Equal(t, "https://iaas.eu-frankfurt-2.oraclecloud.eu", parse(t, inRegion("eu-frankfurt-2")).Origin(Core))
	assert.Equal(t, []string{
		"https://iaas.rack.test:8443", "https://iaas.rack.test:8443", "https://network-load-balancer-api.rack.test:8443",
		"https://identity.rack.test:8443", "https://auth.rack.test:8443",
	}, origins(parse(t, inRegion("rack.test:8443"))))
	assert.Equal(t, make([]string, 5), origins(parse(t, instance)), "without a region there is no host")

	t.Setenv("OCI_DUAL_STACK_ENDPOINT_ENABLED", "true")
	t.Setenv("OCI_SDK_AUTH_CLIENT_REGION_URL", "auth.test:8443")
	c := parse(t, inRegion("phx"))
	assert.Equal(t, "https://iaas.us-phoenix-1.ds.oci.oraclecloud.com", c.Origin(Core))
	assert.Equal(t, "https://auth.test:8443", c.Origin(Auth))
}

func TestUnknownRegionNeverFallsBackToTheRealDomain(t *testing.T) {
	for _, name := range []string{"xx-nowhere-1", "us phoenix", "ocid1.region.oc1..a", "a.test/path", "[phx]"} {
		_, err := Parse([]byte(inRegion(name)))
		assert.ErrorContains(t, err, "auth.region names the unknown region", name)
	}
	require.ErrorContains(t, parse(t, instance).SetRegion("xx-nowhere-1", RegionInfo{}), "OCI_DEFAULT_REALM")
}

func TestTheEnvironmentDescribesNewRegions(t *testing.T) {
	t.Setenv("OCI_DEFAULT_REALM", "realm.test")
	t.Setenv("OCI_REGION_METADATA", `{"realmKey": "t1", "realmDomainComponent": "cloud.test:443", "regionKey": "TST", "regionIdentifier": "xx-test-1"}`)
	for name, want := range map[string]string{
		"xx-test-1": "xx-test-1.cloud.test", "tst": "xx-test-1.cloud.test", "xx-new-1": "xx-new-1.realm.test", "iad": "us-ashburn-1.oraclecloud.com",
	} {
		assert.Equal(t, "https://iaas."+want, parse(t, inRegion(name)).Origin(Core))
	}

	t.Setenv("OCI_DEFAULT_REALM", "https://realm.test")
	t.Setenv("OCI_REGION_METADATA", `{"regionIdentifier": "xx-test-1"}`)
	_, err := Parse([]byte(instance))
	assert.ErrorContains(t, err, "OCI_DEFAULT_REALM has the invalid value")
	assert.ErrorContains(t, err, "OCI_REGION_METADATA has the invalid value")
}
