package huawei_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/huawei"
)

func TestPublishedQuotas(t *testing.T) {
	for _, profile := range []huawei.Profile{huawei.HuaweiCloud, huawei.OTC} {
		var reply struct{ Quota map[string]any }
		require.NoError(t, newFixture(t, huawei.Options{Profile: profile}).Console(http.MethodGet, "elb", "/v3/{p}/elb/quotas", nil, &reply))
		require.Subset(t, reply.Quota, map[string]any{"loadbalancer": 50., "listener": 100., "pool": 500., "member": 500.}, profile)
	}
}

func TestTheDefaultGroupAdmitsOnlyItsMembers(t *testing.T) {
	cloud := must(huawei.New(huawei.Options{}))
	t.Cleanup(cloud.Close)
	group := cloud.State().SecurityGroups[0]
	require.NotEmpty(t, group.Rules)
	for _, rule := range group.Rules {
		require.True(t, rule.Direction == "egress" || rule.RemoteGroupID == group.ID, "%+v", rule)
	}
}
