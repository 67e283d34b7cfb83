package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	otcURL  = "[Global]\nauth-url=https://iam.eu-de.otc.t-systems.com/v3\n"
	otcFile = otcURL + "domain-name=OTC1\ntenant-name=eu-de_shop\naccess-key=AK\nsecret-key=SK\n"
)

func TestTheFileOfOTCsController(t *testing.T) {
	c, err := Parse([]byte(otcFile + "tls-insecure=false\n[LoadBalancer]\nsubnet-id=s1\nvpc-id=v1\navailability-zone=eu-de-01\navailability-zone=eu-de-02\n" +
		"l4-flavor-id=f1\nlb-algorithm=SOURCE_IP\nhealth-check-enabled=false\nhealth-check-delay=9\nhealth-check-timeout=8\nhealth-check-max-retries=7\n"))
	require.NoError(t, err)
	require.Empty(t, c.Warnings)
	require.Equal(t, OTC, c.Profile)
	require.Equal(t, []string{"elb.eu-de.otc.t-systems.com", "eu-de_shop", "s1", "v1"}, []string{c.Host("elb"), c.ProjectName, c.SubnetID, c.VPCID})
	require.Equal(t, LoadBalancer{
		Zones: []string{"eu-de-01", "eu-de-02"}, L4FlavorID: "f1", Algorithm: "SOURCE_IP", HealthCheck: new(false), Delay: 9, Timeout: 8, Retries: 7,
	}, c.LoadBalancer)

	c, err = Parse([]byte(otcFile + "region=ap-southeast-1\n"))
	require.NoError(t, err)
	require.Equal(t, "iam.ap-southeast-1.myhuaweicloud.com", c.Host("iam"), "a leftover auth-url moves no working file to another cloud")

	for lines, want := range map[string]string{
		"health-check-delay=0":     "[LoadBalancer] health-check-delay",
		"health-check-enabled=nah": "true or false",
		"lb-algorithm=RANDOM":      "LEAST_CONNECTIONS",
		"availability-zone=eu/de":  "such as eu-de-01",
		"vpc-id=a\n[Vpc]\nid=b":    "make them agree",
	} {
		_, err := Parse([]byte(otcFile + "[LoadBalancer]\n" + lines + "\n"))
		assert.ErrorContains(t, err, want)
	}
}

func TestOpenStackVariablesCountOnlyWithoutOtherCredentials(t *testing.T) {
	t.Setenv("OS_AUTH_URL", "https://iam.eu-nl.otc.t-systems.com/v3")
	t.Setenv("OS_ACCESS_KEY", "AK2")
	t.Setenv("OS_SECRET_KEY", "SK2")
	t.Setenv("OS_PROJECT_ID", "p2")
	c, err := Parse([]byte("[LoadBalancer]\nsubnet-id=s1\n"))
	require.NoError(t, err)
	require.Equal(t, Credentials{Method: Keys, AccessKey: NewSecret("AK2"), SecretKey: NewSecret("SK2"), FromEnvironment: true}, c.Credentials)
	require.Equal(t, []string{"eu-nl", "p2"}, []string{c.Region, c.ProjectID})

	c, err = Parse([]byte(otcFile))
	require.NoError(t, err)
	require.Empty(t, c.ProjectID)

	_, err = Parse([]byte("[Global]\nregion=ap-southeast-1\n"))
	require.ErrorContains(t, err, "access-key", "these keys are never sent to another cloud")
}
