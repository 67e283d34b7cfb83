package huawei_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth/signer"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/request"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/huawei"
)

// post makes a signed call and returns its status.
func (f fixture) post(service, path, contentType, body string) int {
	unsigned := request.NewHttpRequestBuilder().WithEndpoint(f.Endpoint(service)).WithPath(path).WithMethod(http.MethodPost).
		WithBody("", json.RawMessage(body)).Build()
	r := httptest.NewRequest(http.MethodPost, f.Endpoint(service)+path, must(unsigned.GetBodyToBytes()))
	for name, value := range must(signer.Sign(unsigned, f.AccessKey(), f.SecretKey())) {
		r.Header.Set(name, value)
	}
	r.Header.Set("Content-Type", contentType)
	answer := httptest.NewRecorder()
	f.ServeHTTP(answer, r)
	return answer.Code
}

func TestOnlyNATTakesABodyWithoutAContentType(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	rules := "/v2/" + f.ProjectID() + "/dnat_rules"
	rule := fmt.Sprintf(`{"dnat_rule":{"nat_gateway_id":%q,"floating_ip_id":%q,"port_id":%q,"protocol":"TCP","internal_service_port":80,"external_service_port":80}}`,
		must(f.AddNATGateway("g", "")).ID, must(f.AddEIP(huawei.EIPSpec{})).ID, must(f.AddServer(huawei.ServerSpec{Name: "a"})).NICs[0].ID)
	require.Equal(t, http.StatusUnsupportedMediaType, f.post("nat", rules, "text/plain", rule))
	require.Equal(t, http.StatusCreated, f.post("nat", rules, "", rule))
	require.Equal(t, http.StatusUnsupportedMediaType, f.post("vpc", "/v1/"+f.ProjectID()+"/publicips", "", "{}"))
}

func TestAnEIPCanBeBoundWhileItIsBeingCreated(t *testing.T) {
	f := newFixture(t, huawei.Options{ProvisionTime: time.Hour})
	lb := f.shared()
	body := `{"publicip":{"type":"5_bgp"},"bandwidth":{"name":"b","size":5,"share_type":"PER"}}`
	require.Equal(t, http.StatusOK, f.post("vpc", "/v1/"+f.ProjectID()+"/publicips", "application/json", body))
	require.Equal(t, "PENDING_CREATE", f.State().EIPs[0].Status)
	f.do("PUT", "vpc", "/v1/{p}/publicips/"+f.State().EIPs[0].ID, `{"publicip":{"port_id":%q}}`, lb.VIPPortID)
	require.NotNil(t, f.State().LoadBalancer(lb.ID).EIP)
}

func TestEIPsAreListedAsFloatingIPs(t *testing.T) {
	f := newFixture(t, huawei.Options{})
	lb, eip := f.shared(), must(f.AddEIP(huawei.EIPSpec{}))
	must(f.AddEIP(huawei.EIPSpec{}))
	require.NoError(t, f.BindEIP(eip.ID, lb.ID))
	var reply struct{ FloatingIPs []map[string]string }
	require.NoError(t, f.Console("GET", "vpc", "/v2.0/floatingips?floating_ip_address="+eip.Address.String(), nil, &reply))
	require.Equal(t, []map[string]string{{
		"id": eip.ID, "tenant_id": f.ProjectID(), "status": "ACTIVE",
		"floating_ip_address": eip.Address.String(), "port_id": lb.VIPPortID, "fixed_ip_address": lb.VIP.String(),
	}}, reply.FloatingIPs)
}

func TestAnUpdateMayRepeatTheTypeOfAUDPMonitorExceptOnOTC(t *testing.T) {
	update := func(profile huawei.Profile, kind string) error {
		f := newFixture(t, huawei.Options{Profile: profile})
		s := f.service(f.dedicated(`,"l4_flavor_id":"`+f.FlavorID("L4")+`"`), "UDP", "")
		id := f.elb("healthmonitor", `"pool_id":%q,"type":"UDP_CONNECT","delay":1,"timeout":1,"max_retries":1`, s.pool)
		return f.Console("PUT", "elb", v3+"healthmonitors/"+id, fmt.Sprintf(`{"healthmonitor":{"type":%q}}`, kind), nil)
	}
	require.NoError(t, update(huawei.HuaweiCloud, "UDP_CONNECT"))
	require.ErrorContains(t, update(huawei.HuaweiCloud, "TCP"), "must be one of")
	require.ErrorContains(t, update(huawei.OTC, "UDP_CONNECT"), "ELB.9899")
}
