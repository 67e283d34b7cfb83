package oci_test

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/oracle/oci-go-sdk/v65/identity"
	lb "github.com/oracle/oci-go-sdk/v65/loadbalancer"
	nlb "github.com/oracle/oci-go-sdk/v65/networkloadbalancer"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/sandbox/tlsproxy"
	"hawser.io/hawser/sandbox/workload"
)

const nodePort = 30080

var visitor = netip.MustParseAddr("203.0.113.10")

// fixture is a cloud with two serving instances, and Oracle's SDK as its client.
type fixture struct {
	*oci.Cloud
	t           *testing.T
	compartment *string
	nodes       []oci.Instance
	compute     core.ComputeClient
	vcn         core.VirtualNetworkClient
	identity    identity.IdentityClient
	lb          lb.LoadBalancerClient
	nlb         nlb.NetworkLoadBalancerClient
}

// run runs a test in a synctest bubble, where waiting takes no real time.
func run(t *testing.T, opts oci.Options, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := must(oci.New(opts))
		defer c.Close()
		f := &fixture{Cloud: c, t: t, compartment: new(c.CompartmentID())}
		f.signWith(f.apiKey(c.Fingerprint(), c.KeyPEM()))
		for _, name := range []string{"node-1", "node-2"} {
			i := must(c.AddInstance(oci.InstanceSpec{Name: name, VNICSpec: oci.VNICSpec{IPv6: true}}))
			ports := []netip.AddrPort{netip.AddrPortFrom(i.Address, nodePort), netip.AddrPortFrom(i.IPv6Address, nodePort)}
			defer must(workload.Start(c.Network(), workload.Config{Pod: name, TCP: ports, UDP: ports})).Kill()
			f.nodes = append(f.nodes, i)
		}
		test(t, f)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Do hands a request to the cloud without a socket.
func (f *fixture) Do(r *http.Request) (*http.Response, error) { return serve(f.Cloud, r), nil }

func serve(h http.Handler, r *http.Request) *http.Response {
	received, reply := r.Clone(r.Context()), httptest.NewRecorder()
	received.Host, received.Body = r.URL.Host, cmp.Or[io.ReadCloser](r.Body, http.NoBody)
	h.ServeHTTP(reply, received)
	response := reply.Result()
	response.Request = r
	return response
}

func (f *fixture) apiKey(fingerprint, key string) common.ConfigurationProvider {
	return common.NewRawConfigurationProvider(f.TenancyID(), f.UserID(), f.Region(), fingerprint, key, nil)
}

func (f *fixture) signWith(credentials common.ConfigurationProvider) {
	f.compute, f.vcn = must(core.NewComputeClientWithConfigurationProvider(credentials)), must(core.NewVirtualNetworkClientWithConfigurationProvider(credentials))
	f.lb, f.nlb = must(lb.NewLoadBalancerClientWithConfigurationProvider(credentials)), must(nlb.NewNetworkLoadBalancerClientWithConfigurationProvider(credentials))
	f.identity = must(identity.NewIdentityClientWithConfigurationProvider(credentials))
	for client, service := range map[*common.BaseClient]string{
		&f.compute.BaseClient: "iaas", &f.vcn.BaseClient: "iaas", &f.lb.BaseClient: "lb", &f.nlb.BaseClient: "nlb", &f.identity.BaseClient: "identity",
	} {
		client.Host, client.HTTPClient = f.Endpoint(service), f
		client.Configuration = common.CustomClientConfiguration{RetryPolicy: new(common.NoRetryPolicy())}
	}
}

func (f *fixture) refused(err error, status int, code string) {
	f.t.Helper()
	failure, ok := common.IsServiceError(err)
	require.True(f.t, ok, "wanted a refusal and got: %v", err)
	require.Equal(f.t, fmt.Sprint(status, code), fmt.Sprint(failure.GetHTTPStatusCode(), failure.GetCode()), failure.GetMessage())
}

func (f *fixture) lbDetails() lb.CreateLoadBalancerDetails {
	set := lb.BackendSetDetails{Policy: new("ROUND_ROBIN"), HealthChecker: &lb.HealthCheckerDetails{Protocol: new("HTTP"), UrlPath: new("/")}}
	for _, node := range f.nodes {
		set.Backends = append(set.Backends, lb.BackendDetails{IpAddress: new(node.Address.String()), Port: new(nodePort)})
	}
	return lb.CreateLoadBalancerDetails{
		CompartmentId: f.compartment, DisplayName: new("web"), ShapeName: new("100Mbps"), SubnetIds: []string{f.BalancerSubnet().ID},
		BackendSets: map[string]lb.BackendSetDetails{"set": set},
		Listeners:   map[string]lb.ListenerDetails{"in": {DefaultBackendSetName: new("set"), Port: new(80), Protocol: new("TCP")}},
	}
}

func (f *fixture) nlbDetails() nlb.CreateNetworkLoadBalancerDetails {
	set := nlb.BackendSetDetails{HealthChecker: &nlb.HealthChecker{Protocol: "TCP"}}
	for _, node := range f.nodes {
		set.Backends = append(set.Backends, nlb.Backend{TargetId: &node.ID, Port: new(nodePort)})
	}
	return nlb.CreateNetworkLoadBalancerDetails{
		CompartmentId: f.compartment, DisplayName: new("dns"), SubnetId: new(f.BalancerSubnet().ID), IsPrivate: new(false),
		BackendSets: map[string]nlb.BackendSetDetails{"set": set},
		Listeners:   map[string]nlb.ListenerDetails{"in": {Name: new("in"), DefaultBackendSetName: new("set"), Port: new(80), Protocol: "TCP_AND_UDP"}},
	}
}

func (f *fixture) createLB(details lb.CreateLoadBalancerDetails) oci.Balancer {
	created := must(f.lb.CreateLoadBalancer(f.t.Context(), lb.CreateLoadBalancerRequest{CreateLoadBalancerDetails: details}))
	return f.settled(*f.lbWork(created.OpcWorkRequestId).LoadBalancerId)
}

func (f *fixture) createNLB(details nlb.CreateNetworkLoadBalancerDetails) oci.Balancer {
	return f.settled(*must(f.nlb.CreateNetworkLoadBalancer(f.t.Context(), nlb.CreateNetworkLoadBalancerRequest{CreateNetworkLoadBalancerDetails: details})).Id)
}

func (f *fixture) lbWork(id *string) lb.WorkRequest {
	return must(f.lb.GetWorkRequest(f.t.Context(), lb.GetWorkRequestRequest{WorkRequestId: id})).WorkRequest
}

// settled returns a load balancer once its work requests have ended and its backends' health is known.
func (f *fixture) settled(id string) oci.Balancer {
	pass(5 * time.Minute)
	return *f.State().Balancer(id)
}

// pass moves the bubble's clock.
func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// answer is what a pod said, and is zero if the request failed.
type answer struct {
	pod, client string
	header      http.Header
}

func ask(client *http.Client, scheme string, at netip.Addr) answer {
	defer client.CloseIdleConnections()
	response, err := client.Get(scheme + "://" + netip.AddrPortFrom(at, 80).String())
	if err != nil {
		return answer{}
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return answer{}
	}
	return answer{string(must(io.ReadAll(response.Body))), response.Header.Get(workload.ClientHeader), response.Header}
}

func (f *fixture) get(at netip.Addr) answer { return ask(f.Network().HTTPClient(visitor), "http", at) }

// pods are those that answer four requests.
func (f *fixture) pods(at netip.Addr) map[string]int {
	seen := map[string]int{}
	for range 4 {
		seen[f.get(at).pod]++
	}
	return seen
}

func certificate(name string) (lb.CertificateDetails, *x509.CertPool) {
	authority := must(tlsproxy.NewAuthority())
	pair := must(authority.Certificate("web.test"))
	encode := func(kind string, der []byte) *string {
		return new(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return lb.CertificateDetails{
		CertificateName: &name, PublicCertificate: encode("CERTIFICATE", pair.Certificate[0]),
		PrivateKey: encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))),
	}, authority.Pool()
}
