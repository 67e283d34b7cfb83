package oci_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"testing"
	"time"

	lb "github.com/oracle/oci-go-sdk/v65/loadbalancer"
	nlb "github.com/oracle/oci-go-sdk/v65/networkloadbalancer"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/sandbox/tlsproxy"
	"hawser.io/hawser/sandbox/workload"
)

func (f *fixture) setRules(subnet oci.Subnet, ingress, egress string) {
	body := fmt.Sprintf(`{"ingressSecurityRules":[%s],"egressSecurityRules":[%s]}`, ingress, egress)
	require.NoError(f.t, f.Console("PUT", "iaas", "/securityLists/"+subnet.SecurityListIDs[0], body, nil))
	pass(time.Minute)
}

func tcpRule(side string, peer fmt.Stringer, port int) string {
	return fmt.Sprintf(`{"protocol":"6",%q:%q,"tcpOptions":{"destinationPortRange":{"min":%d,"max":%[3]d}}}`, side, peer, port)
}

func TestTrafficNeedsARuleAtEveryHop(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		web, front, back := f.createLB(f.lbDetails()), f.BalancerSubnet(), f.NodeSubnet()
		require.Equal(t, oci.HealthCritical, web.BackendSets["set"].Backends[0].Health)
		require.Len(t, web.Addresses, 1)
		complete := [3]string{tcpRule("source", netip.PrefixFrom(visitor, 32), 80),
			tcpRule("destination", back.CIDR, nodePort), tcpRule("source", front.CIDR, nodePort)}
		for lacking := range complete {
			rules := complete
			rules[lacking] = ""
			f.setRules(front, rules[0], rules[1])
			f.setRules(back, rules[2], "")
			require.Zero(t, f.get(web.PublicAddress), "without %s", complete[lacking])
		}
		f.setRules(back, complete[2], "")
		require.Equal(t, map[string]int{"node-1": 2, "node-2": 2}, f.pods(web.PublicAddress))
		require.Equal(t, web.PrivateAddress.String(), f.get(web.PublicAddress).client)
		require.Zero(t, ask(f.Network().HTTPClient(visitor.Next()), "http", web.PublicAddress))
		require.Zero(t, f.get(web.PrivateAddress))

		f.setRules(back, `{"protocol":"6","source":"10.0.0.0/16","isStateless":true}`, "")
		require.Zero(t, f.get(web.PublicAddress), "nothing lets the replies out")
	})
}

func TestGroupsAdmitEachOther(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		front := must(f.AddSecurityGroup("front",
			oci.SecurityRule{Direction: oci.Ingress, Protocol: "6", Source: "0.0.0.0/0"},
			oci.SecurityRule{Direction: oci.Egress, Protocol: "all", Destination: "10.0.0.0/16"}))
		back := must(f.AddSecurityGroup("back", oci.SecurityRule{Direction: oci.Ingress, Protocol: "6", Source: front.ID, SourceType: oci.OtherGroup}))
		require.NoError(t, f.SetInstanceGroups(f.nodes[1].ID, back.ID))
		details := f.lbDetails()
		details.NetworkSecurityGroupIds = []string{front.ID}
		require.Equal(t, map[string]int{"node-2": 4}, f.pods(f.createLB(details).PublicAddress))
	})
}

func TestANodeMustAdmitTheClientWhoseAddressItSees(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		f.OpenEverything()
		dns := f.createNLB(f.nlbDetails())
		require.Equal(t, visitor.String(), f.get(dns.PublicAddress).client)
		require.NotZero(t, f.get(dns.PrivateAddress))
		conn := must(f.Network().DialUDP(visitor, netip.AddrPortFrom(dns.PublicAddress, 80)))
		defer conn.Close()
		must(conn.Write([]byte("?")))
		name := make([]byte, 16)
		require.Contains(t, string(name[:must(conn.Read(name))]), "node-")

		f.setRules(f.NodeSubnet(), tcpRule("source", f.BalancerSubnet().CIDR, nodePort), "")
		require.Equal(t, oci.HealthOK, f.settled(dns.ID).BackendSets["set"].Backends[0].Health)
		require.Zero(t, f.get(dns.PublicAddress))
	})
}

func TestIPv6AndTheProxyProtocol(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		f.OpenEverything()
		client := netip.MustParseAddr("2001:db8:ffff::1")
		for version := 1; version <= 2; version++ {
			details := f.lbDetails()
			in := details.Listeners["in"]
			in.ConnectionConfiguration = &lb.ConnectionConfiguration{IdleTimeout: new(int64(30)), BackendTcpProxyProtocolVersion: &version}
			details.Listeners["in"], details.IpMode = in, "IPV6"
			require.Equal(t, client.String(), ask(f.Network().HTTPClient(client), "http", f.createLB(details).IPv6Address).client)
		}
		details := f.nlbDetails()
		in := details.Listeners["in"]
		in.IpVersion, in.IsPpv2Enabled = "IPV6", new(true)
		details.NlbIpVersion, details.Listeners["in"], details.BackendSets["set"] = "IPV4_AND_IPV6", in, nlb.BackendSetDetails{
			IpVersion: "IPV6", IsPreserveSource: new(false), Backends: []nlb.Backend{{IpAddress: new(f.nodes[0].IPv6Address.String()), Port: new(nodePort)}},
			HealthChecker: &nlb.HealthChecker{Protocol: "UDP", RequestData: []byte("?"), ResponseData: []byte("node-1")},
		}
		dns := f.createNLB(details)
		require.Equal(t, client.String(), ask(f.Network().HTTPClient(client), "http", dns.IPv6Address).client)
		require.Zero(t, f.get(dns.PublicAddress), "no listener has IPv4")
	})
}

func TestTLSOnBothSides(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		f.OpenEverything()
		cert, roots := certificate("cert")
		secured := &lb.SslConfigurationDetails{CertificateName: cert.CertificateName}
		socket := must(f.Network().ListenTCP(netip.AddrPortFrom(f.nodes[0].Address, 30443)))
		pair := must(must(tlsproxy.NewAuthority()).Certificate("pod"))
		server := &http.Server{TLSConfig: &tls.Config{Certificates: []tls.Certificate{*pair}},
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.WriteString(w, r.Proto+" "+r.Header.Get("X-Team"))
			})}
		go func() { _ = server.ServeTLS(socket, "", "") }()
		defer server.Close()

		for protocol, want := range map[string]string{"TCP": "HTTP/1.1 ", "HTTP": "HTTP/1.1 blue", "HTTP2": "HTTP/1.1 blue", "GRPC": "HTTP/2.0 blue"} {
			details := f.lbDetails()
			set := details.BackendSets["set"]
			set.SslConfiguration, set.Backends = secured, []lb.BackendDetails{{IpAddress: new(f.nodes[0].Address.String()), Port: new(30443)}}
			details.BackendSets["set"], details.Certificates = set, map[string]lb.CertificateDetails{"cert": cert}
			details.RuleSets = map[string]lb.RuleSetDetails{"team": {Items: []lb.Rule{lb.AddHttpRequestHeaderRule{Header: new("X-Team"), Value: new("blue")}}}}
			details.Listeners["in"] = lb.ListenerDetails{
				DefaultBackendSetName: new("set"), Port: new(80), Protocol: &protocol, SslConfiguration: secured, RuleSetNames: []string{"team"},
			}
			client := f.Network().HTTPClient(visitor)
			client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots, ServerName: "web.test"}
			require.Equal(t, want, ask(client, "https", f.createLB(details).PublicAddress).pod, protocol)
		}
	})
}

func TestBackendFlagsAndStoppedInstances(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		f.OpenEverything()
		details := f.lbDetails()
		details.Listeners["in"] = lb.ListenerDetails{DefaultBackendSetName: new("set"), Port: new(80), Protocol: new("HTTP")}
		web := f.createLB(details)
		require.Equal(t, visitor.String(), f.get(web.PublicAddress).header.Get(workload.RequestHeaderPrefix+"X-Forwarded-For"))
		first := fmt.Sprintf("/loadBalancers/%s/backendSets/set/backends/%s:%d", web.ID, f.nodes[0].Address, nodePort)
		for _, flag := range []string{"drain", "offline", "backup"} {
			require.NoError(t, f.Console("PUT", "lb", first, fmt.Sprintf(`{%q:true}`, flag), nil))
			require.Equal(t, map[string]int{"node-2": 4}, f.pods(web.PublicAddress), flag)
		}
		require.NoError(t, f.SetInstanceState(f.nodes[1].ID, oci.Stopped))
		f.settled(web.ID)
		require.Equal(t, map[string]int{"node-1": 4}, f.pods(web.PublicAddress), "the backup takes over")
		health := must(f.lb.GetBackendSetHealth(t.Context(), lb.GetBackendSetHealthRequest{LoadBalancerId: &web.ID, BackendSetName: new("set")}))
		require.EqualValues(t, "WARNING", health.Status)
		require.Equal(t, []string{fmt.Sprint(f.nodes[1].Address, ":", nodePort)}, health.CriticalStateBackendNames)
	})
}
