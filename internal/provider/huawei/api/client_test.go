package api

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// script answers requests in memory, with its replies in turn and then the last one for ever.
type script struct {
	status   int
	replies  []string
	requests []*http.Request
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("X-Request-Id", "r-1")
	w.WriteHeader(max(s.status, http.StatusOK))
	_, _ = w.WriteString(s.replies[min(len(s.requests), len(s.replies)-1)])
	s.requests = append(s.requests, r)
	return w.Result(), nil
}

func (s *script) asked(key string) (values []string) {
	for _, r := range s.requests {
		values = append(values, r.URL.Query().Get(key))
	}
	return values
}

func scripted(t *testing.T, replies ...string) (*Client, *script) {
	s := &script{replies: replies}
	cfg := &config.Config{
		Region: "r1", Cloud: "cloud.test", ProjectID: "p1",
		Credentials: config.Credentials{AccessKey: config.NewSecret("THEACCESSKEY"), SecretKey: config.NewSecret("THESECRETKEY")},
	}
	c, err := New(cfg, WithTransport(s), WithTuning(transport.Options{Backoff: time.Microsecond, Rate: 1e6}))
	require.NoError(t, err)
	return c, s
}

type thing struct {
	ID string `json:"id"`
}

func thingsCall(query url.Values) call {
	return call{service: elb, op: "Things", method: http.MethodGet, path: "/v3/{project}/things", query: query}
}

func TestSignatureCoversWhatIsSent(t *testing.T) {
	c, s := scripted(t, `{"thing":{"id":"t1"}}`)
	r := call{
		service: elb, op: "CreateThing", method: http.MethodPost, path: "/v3/{project}/pools/{}/things",
		args: []string{"a b?{}"}, query: url.Values{"name": {"z", "x y&+"}},
	}
	got, err := one[thing](t.Context(), c, r, "thing", thing{ID: "<é>"})
	require.NoError(t, err)
	assert.Equal(t, thing{ID: "t1"}, got)

	sent := s.requests[0]
	assert.Equal(t, "https://elb.r1.cloud.test/v3/p1/pools/a%20b%3F%7B%7D/things?name=z&name=x%20y%26%2B", sent.URL.String())
	body, err := io.ReadAll(sent.Body)
	require.NoError(t, err)
	assert.JSONEq(t, `{"thing":{"id":"<é>"}}`, string(body))

	// The steps of Huawei Cloud's API Request Signing Guide, without the SDK.
	date := sent.Header.Get("X-Sdk-Date")
	canonical := fmt.Sprintf("POST\n%s\n%s\nhost:elb.r1.cloud.test\nx-project-id:p1\nx-sdk-date:%s\n\nhost;x-project-id;x-sdk-date\n%x",
		"/v3/p1/pools/a%20b%3F%7B%7D/things/", "name=x%20y%26%2B&name=z", date, sha256.Sum256(body))
	mac := hmac.New(sha256.New, []byte("THESECRETKEY"))
	fmt.Fprintf(mac, "SDK-HMAC-SHA256\n%s\n%x", date, sha256.Sum256([]byte(canonical)))
	assert.Equal(t, fmt.Sprintf("SDK-HMAC-SHA256 Access=THEACCESSKEY, SignedHeaders=host;x-project-id;x-sdk-date, Signature=%x", mac.Sum(nil)),
		sent.Header.Get("Authorization"))
}

func TestCallThatWouldMissItsTargetIsNotSent(t *testing.T) {
	c, s := scripted(t, `{}`)
	calls := []call{thingsCall(url.Values{"port_id": {""}}), thingsCall(url.Values{"id": nil})}
	for _, args := range [][]string{{""}, {"."}, {".."}, {"a/b"}, nil, {"a", "b"}} {
		calls = append(calls, call{service: elb, method: http.MethodDelete, path: "/things/{}", args: args})
	}
	for _, r := range calls {
		assert.True(t, cloud.Is(c.do(t.Context(), r, nil, nil), cloud.Invalid), "%+v", r)
	}
	assert.Empty(t, s.requests)
}

func TestReplyWithoutTheKeyIsUnclear(t *testing.T) {
	for _, reply := range []string{``, `{}`, `null`, `<html>`, `{"things":7}`} {
		c, _ := scripted(t, reply)
		_, err := one[thing](t.Context(), c, thingsCall(nil), "things", nil)
		assert.True(t, cloud.Is(err, cloud.OutcomeUnknown), "one: %s", reply)
		_, err = list(t.Context(), c, thingsCall(nil), "things", func(x thing) string { return x.ID })
		assert.True(t, cloud.Is(err, cloud.OutcomeUnknown), "list: %s", reply)
	}
}

func TestRefusalsAreClassified(t *testing.T) {
	flat := func(code string) string { return `{"error_code":"` + code + `","error_msg":"why"}` }
	for _, c := range []struct {
		service service
		status  int
		body    string
		want    cloud.Kind
	}{
		{ecs, 404, `{"error":{"code":"Ecs.0114","message":"why"}}`, cloud.NotFound},
		{ecs, 500, `{"error":{"code":"Ecs.0114","message":"why"}}`, cloud.OutcomeUnknown},
		{ecs, 404, `{"error":{"code":404,"message":"why"}}`, cloud.OutcomeUnknown},
		{ecs, 404, "<html>\nwhy</html>", cloud.OutcomeUnknown},
		{ecs, 404, flat("APIGW.0101"), cloud.NotOffered},
		{ecs, 404, flat("APIG.0101"), cloud.NotOffered},
		{elb, 403, flat("ELB.8962"), cloud.NotOffered},
		{elb, 404, flat("ELB.8904"), cloud.NotFound},
		{elb, 400, flat("ELB.2012"), cloud.NotFound},
		{elb, 404, flat("VPC.0202"), cloud.Invalid},
		{vpc, 404, `{"code":"VPC.0504","message":"why"}`, cloud.NotFound},
		{vpc, 409, `{"NeutronError":{"type":"SecurityGroupRuleExists","message":"why"}}`, cloud.Conflict},
		{nat, 404, `{"NeutronError":{"type":"DnatRuleNotFound","message":"why"}}`, cloud.NotFound},
		{nat, 404, `{"NeutronError":{"type":"HTTPNotFound","message":"why"}}`, cloud.OutcomeUnknown},
		{nat, 400, `{"NeutronError":{"type":"DnatRuleInValidPortID","message":"why"}}`, cloud.Invalid},
		{nat, 409, `{"NeutronError":{"type":"OverQuota","message":"why"}}`, cloud.QuotaExceeded},
		{nat, 404, flat("NAT.0319"), cloud.NotFound},
		{elb, 401, flat("APIGW.0301"), cloud.Unauthenticated},
		{elb, 403, flat("ELB.9802"), cloud.Forbidden},
		{elb, 429, flat("APIGW.0308"), cloud.Throttled},
		{elb, 409, flat("ELB.8905"), cloud.QuotaExceeded},
		{elb, 403, flat("ELB.2001"), cloud.QuotaExceeded},
		{elb, 409, flat("ELB.8907"), cloud.Conflict},
		{nat, 400, flat("NAT.0106"), cloud.Conflict},
		{nat, 400, flat("NAT.0102"), cloud.Conflict},
		{nat, 400, flat("VPC.2030"), cloud.Conflict},
		{nat, 400, flat("VPC.2050"), cloud.Conflict},
		{nat, 400, flat("VPC.2026"), cloud.QuotaExceeded},
		{nat, 400, flat("VPC.2038"), cloud.QuotaExceeded},
		{elb, 400, flat("ELB.5151"), cloud.QuotaExceeded},
		{elb, 400, flat("ELB.5040"), cloud.NotFound},
		{vpc, 500, flat("VPC.0516"), cloud.Conflict},
		{elb, 400, flat("ELB.8902"), cloud.Invalid},
		{elb, 504, flat("APIG.0203"), cloud.OutcomeUnknown},
	} {
		client, s := scripted(t, c.body)
		s.status = c.status
		err := client.do(t.Context(), call{service: c.service, op: "Op", method: http.MethodDelete, path: "/x"}, nil, nil)
		assert.True(t, cloud.Is(err, c.want), "want %s: %v", c.want, err)
		assert.Regexp(t, fmt.Sprintf(`^%s Op: HTTP %d .*why.* \(request r-1\)`, c.service, c.status), err.Error())
	}
}

func TestRefusalNeverRepeatsCredentials(t *testing.T) {
	c, s := scripted(t, `{"error_code":"APIGW.0301","error_msg":"ak THEACCESSKEY failed, canonicalRequest:GET|x-security-token:t"}`)
	s.status = http.StatusUnauthorized
	err := c.do(t.Context(), thingsCall(nil), nil, nil)
	assert.ErrorContains(t, err, "APIGW.0301 ak [redacted] failed (request r-1); check access-key")
}

func TestListReadsEveryPageAndNoMore(t *testing.T) {
	page := func(ids, extra string) string {
		var items []string
		for _, id := range ids {
			items = append(items, fmt.Sprintf(`{"id":"%c"}`, id))
		}
		return `{"things":[` + strings.Join(items, ",") + `]` + extra + `}`
	}
	next := func(marker string) string { return `,"page_info":{"next_marker":"` + marker + `"}` }
	const end = `,"page_info":{}`
	for name, c := range map[string]struct {
		pages   []string
		want    string
		markers []string
	}{
		"proven last page":       {[]string{page("ab", end)}, "ab", []string{""}},
		"empty":                  {[]string{page("", "")}, "", []string{""}},
		"short page with marker": {[]string{page("a", next("m")), page("b", end)}, "ab", []string{"", "m"}},
		"full page, no marker":   {[]string{page("abc", end), page("d", end)}, "abcd", []string{"", "c"}},
		"no hints":               {[]string{page("a", ""), page("b", ""), page("", "")}, "ab", []string{"", "a", "b"}},
		"repeated marker":        {[]string{page("ab", next("b"))}, "ab", []string{"", "b"}},
		"overlap":                {[]string{page("abc", next("c")), page("cd", end)}, "abcd", []string{"", "c"}},
		"links": {
			[]string{page("a", `,"things_links":[{"rel":"next"}]`), page("b", `,"things_links":[{"rel":"previous"}]`)}, "ab", []string{"", "a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			client, s := scripted(t, c.pages...)
			query := url.Values{"limit": {"3"}}
			things, err := list(t.Context(), client, thingsCall(query), "things", func(x thing) string { return x.ID })
			require.NoError(t, err)
			var got strings.Builder
			for _, x := range things {
				got.WriteString(x.ID)
			}
			assert.Equal(t, c.want, got.String())
			assert.Equal(t, c.markers, s.asked("marker"))
			assert.Len(t, query, 1, "the caller's query is left alone")
		})
	}
	t.Run("marker ignored on a full page", func(t *testing.T) {
		client, _ := scripted(t, page("abc", ""))
		_, err := list(t.Context(), client, thingsCall(url.Values{"limit": {"3"}}), "things", func(x thing) string { return x.ID })
		assert.ErrorContains(t, err, "may be incomplete")
	})
}

func TestServersAreListedByPageNumber(t *testing.T) {
	page := func(from, to int) string {
		var items []string
		for i := from; i < to; i++ {
			items = append(items, `{"id":"`+strconv.Itoa(i)+`"}`)
		}
		return `{"count":250,"servers":[` + strings.Join(items, ",") + `]}`
	}
	c, s := scripted(t, page(0, 200), page(200, 210), page(210, 250))
	servers, err := c.Servers(t.Context())
	require.NoError(t, err)
	assert.Len(t, servers, 250)
	assert.Equal(t, []string{"1", "2", "3"}, s.asked("offset"))
}

func TestReplyAboutAnotherServerIsUnclear(t *testing.T) {
	c, _ := scripted(t, `{"server":{"id":"other","status":"DELETED"}}`)
	_, err := c.Server(t.Context(), "mine")
	assert.True(t, cloud.Is(err, cloud.OutcomeUnknown), err)
}

func TestSubnetKeepsItsThreeIDsApart(t *testing.T) {
	c, _ := scripted(t, `{"subnets":[{"id":"n","neutron_subnet_id":"s4","neutron_subnet_id_v6":null,"vpc_id":"v","name":"a","cidr":"10.0.1.0/24","cidr_v6":""}]}`)
	subnets, err := c.Subnets(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []model.Subnet{{NetworkID: "n", IPv4SubnetID: "s4", VPCID: "v", Name: "a", CIDR: netip.MustParsePrefix("10.0.1.0/24")}}, subnets)
}

func TestMissingProjectIsLookedUpOnceOnTheConfiguredIAM(t *testing.T) {
	c, s := scripted(t, `{"projects":[{"id":"sub","name":"r1_sub"},{"id":"p2","name":"r1"}]}`, `{}`)
	c.config.ProjectID = ""
	for range 2 {
		require.NoError(t, c.do(t.Context(), thingsCall(nil), nil, nil))
	}
	require.Len(t, s.requests, 3)
	assert.Equal(t, "https://iam.r1.cloud.test/v3/projects?name=r1", s.requests[0].URL.String())
	assert.Equal(t, "/v3/p2/things", s.requests[2].URL.Path)
}

func TestFailedProjectLookUpSaysNothingAboutTheCall(t *testing.T) {
	c, s := scripted(t, `{"error_code":"APIGW.0101"}`)
	c.config.ProjectID, s.status = "", http.StatusNotFound
	err := c.do(t.Context(), thingsCall(nil), nil, nil)
	assert.True(t, cloud.Is(err, cloud.OutcomeUnknown), err)
	assert.ErrorContains(t, err, "project-id")
}
