package api

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/nat/v2/model"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/test/jsonfields"
)

func TestNATWireStructsAgreeWithTheSDK(t *testing.T) {
	jsonfields.AssertSubset(t, NATGateway{}, model.NatGatewayResponseBody{})
	jsonfields.AssertSubset(t, DNATRule{}, model.NatGatewayDnatRuleResponseBody{})
	jsonfields.AssertSubset(t, DNATFields{}, model.CreateNatGatewayDnatOption{})
	jsonfields.AssertSubset(t, DNATFields{}, model.UpdateNatGatewayDnatRuleOption{})
}

// bothFamilies publishes both families of paths, but refuses the first call as unpublished.
type bothFamilies struct{ script }

func (b *bothFamilies) RoundTrip(r *http.Request) (*http.Response, error) {
	b.status = http.StatusOK
	if len(b.requests) == 0 {
		b.status = http.StatusNotFound
	}
	return b.script.RoundTrip(r)
}

func TestAPassingRefusalOfTheUsualNATPathsIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := scripted(t)
		server := &bothFamilies{script{replies: []string{`{"error_code":"APIGW.0101"}`, `{"dnat_rule":{"id":"r1"}}`}}}
		c.transport = transport.New(server, transport.Options{})
		n := NewNAT(c)
		for _, pause := range []time.Duration{0, 0, cache.RefusalAge} {
			time.Sleep(pause)
			_, err := n.Rule(t.Context(), "r1")
			require.NoError(t, err)
			require.Equal(t, pause > 0, n.CanUpdate())
		}
		var families []string
		for _, r := range server.requests {
			families = append(families, strings.Split(r.URL.Path, "/")[1])
		}
		require.Equal(t, []string{"v2", "v2.0", "v2.0", "v2"}, families)
	})
}
