package api

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func TestWithoutEIPv3BindingFallsBackButUnbindingDoesNot(t *testing.T) {
	c, s := scripted(t, `{"error_code":"APIGW.0101","error_msg":"not published"}`)
	c.config.Profile, s.status = config.OTCNetherlands, http.StatusNotFound
	lb := model.Balancer{ID: "lb1", PortID: "port1", Dedicated: true}
	require.True(t, cloud.Is(c.BindEIP(t.Context(), "e1", lb), cloud.NotOffered))
	require.ErrorContains(t, c.UnbindEIP(t.Context(), "e1", lb), "from load balancer lb1 in the console")
	var paths []string
	for _, r := range s.requests {
		paths = append(paths, r.URL.Path)
	}
	require.Equal(t, []string{"/v3/p1/eip/publicips/e1/associate-instance", "/v1/p1/publicips/e1", "/v3/p1/eip/publicips/e1/disassociate-instance"}, paths)
}

func TestAnEIPHasTwoStatesOfBeingCreated(t *testing.T) {
	for status, want := range map[string]bool{"PENDING_CREATE": true, "NOTIFYING": true, "DOWN": false} {
		require.Equal(t, want, model.EIP{Status: status}.Allocating(), status)
	}
}
