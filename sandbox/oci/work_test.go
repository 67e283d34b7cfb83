package oci_test

import (
	"strings"
	"testing"
	"time"

	lb "github.com/oracle/oci-go-sdk/v65/loadbalancer"
	nlb "github.com/oracle/oci-go-sdk/v65/networkloadbalancer"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/oci"
)

var slow = oci.Options{ProvisionTime: 20 * time.Second, UpdateTime: 10 * time.Second}

func (f *fixture) addListener(id, name string, port int, etag *string) (*string, error) {
	created, err := f.lb.CreateListener(f.t.Context(),
		lb.CreateListenerRequest{LoadBalancerId: &id, IfMatch: etag, CreateListenerDetails: lb.CreateListenerDetails{
			Name: &name, Port: &port, Protocol: new("TCP"), DefaultBackendSetName: new("set"),
		}})
	return created.OpcWorkRequestId, err
}

func TestAnLBQueuesItsChangesAndShowsNoSign(t *testing.T) {
	run(t, slow, func(t *testing.T, f *fixture) {
		web := f.createLB(f.lbDetails())
		read := func() lb.GetLoadBalancerResponse {
			return must(f.lb.GetLoadBalancer(t.Context(), lb.GetLoadBalancerRequest{LoadBalancerId: &web.ID}))
		}
		etag := read().ETag
		first, second := must(f.addListener(web.ID, "a", 81, etag)), must(f.addListener(web.ID, "b", 81, etag))
		require.EqualValues(t, oci.Active, read().LifecycleState)
		require.Len(t, read().Listeners, 1)
		require.EqualValues(t, oci.Accepted, f.lbWork(second).LifecycleState)

		pass(10 * time.Second)
		require.EqualValues(t, oci.Succeeded, f.lbWork(first).LifecycleState)
		require.EqualValues(t, 300, *read().Listeners["a"].ConnectionConfiguration.IdleTimeout)
		pass(10 * time.Second)
		require.EqualValues(t, "BAD_INPUT", f.lbWork(second).ErrorDetails[0].ErrorCode, "its port has been taken since")
		require.False(t, f.Busy())

		_, err := f.addListener(web.ID, "c", 82, etag)
		f.refused(err, 412, "NoEtagMatch")
		_, err = f.addListener(web.ID, "c", 81, nil)
		f.refused(err, 400, "InvalidParameter")
		f.SetLimit(oci.LBListeners, 2)
		_, err = f.addListener(web.ID, "c", 82, nil)
		f.refused(err, 400, "LimitExceeded")
	})
}

func TestARefusalMayComeLate(t *testing.T) {
	run(t, oci.Options{LateRefusals: true}, func(t *testing.T, f *fixture) {
		require.EqualValues(t, oci.Failed, f.lbWork(must(f.addListener(f.createLB(f.lbDetails()).ID, "again", 80, nil))).LifecycleState)
	})
}

func TestAnNLBTakesOneChangeAtATimeAndOutlivesAFailure(t *testing.T) {
	run(t, slow, func(t *testing.T, f *fixture) {
		details := f.nlbDetails()
		set := details.BackendSets["set"]
		set.IsPreserveSource = new(false)
		details.BackendSets["set"] = set
		dns := f.createNLB(details)
		update := nlb.UpdateBackendSetRequest{NetworkLoadBalancerId: &dns.ID, BackendSetName: new("set"), UpdateBackendSetDetails: nlb.UpdateBackendSetDetails{
			HealthChecker: &nlb.HealthCheckerDetails{Protocol: "TCP"},
		}}
		f.FailWork(oci.WorkFault{Operation: "UpdateBackendSet", Times: 1, Message: "bad luck"})
		id := must(f.nlb.UpdateBackendSet(t.Context(), update)).OpcWorkRequestId
		_, err := f.nlb.UpdateBackendSet(t.Context(), update)
		f.refused(err, 409, "Conflict")
		require.Equal(t, oci.Updating, f.State().Balancer(dns.ID).State)

		require.Equal(t, oci.Failed, f.settled(dns.ID).State)
		work := must(f.nlb.GetWorkRequest(t.Context(), nlb.GetWorkRequestRequest{WorkRequestId: id}))
		require.EqualValues(t, "UPDATE_BACKENDSET FAILED "+dns.ID, string(work.OperationType)+" "+string(work.Status)+" "+*work.Resources[0].Identifier)
		reasons := must(f.nlb.ListWorkRequestErrors(t.Context(), nlb.ListWorkRequestErrorsRequest{WorkRequestId: id, CompartmentId: f.compartment}))
		require.Equal(t, "bad luck", *reasons.Items[0].Message)

		must(f.nlb.UpdateBackendSet(t.Context(), update))
		dns = f.settled(dns.ID)
		require.Equal(t, oci.Active, dns.State)
		require.True(t, dns.BackendSets["set"].PreserveSource, "what a PUT leaves out is reset")
		require.Empty(t, dns.BackendSets["set"].Backends)
	})
}

func TestAFailedCreationKeepsItsRetryTokenUntilItIsDeleted(t *testing.T) {
	run(t, slow, func(t *testing.T, f *fixture) {
		f.FailWork(oci.WorkFault{Service: "lb", Times: 1})
		create := lb.CreateLoadBalancerRequest{CreateLoadBalancerDetails: f.lbDetails(), OpcRetryToken: new("uid")}
		id := must(f.lb.CreateLoadBalancer(t.Context(), create)).OpcWorkRequestId
		web := f.settled("web")
		require.Equal(t, oci.Failed, web.State)
		require.Empty(t, web.Addresses)
		require.Equal(t, id, must(f.lb.CreateLoadBalancer(t.Context(), create)).OpcWorkRequestId)
		require.False(t, f.Writes()[1].Applied)

		changed := create
		changed.DisplayName = new("other")
		_, err := f.lb.CreateLoadBalancer(t.Context(), changed)
		f.refused(err, 409, "InvalidatedRetryToken")
		must(f.lb.DeleteLoadBalancer(t.Context(), lb.DeleteLoadBalancerRequest{LoadBalancerId: &web.ID}))
		require.Len(t, f.Leftovers(), 1)
		pass(time.Minute)
		require.Empty(t, f.Leftovers())
		listed := must(f.lb.ListLoadBalancers(t.Context(), lb.ListLoadBalancersRequest{CompartmentId: f.compartment, DisplayName: new("web")}))
		require.EqualValues(t, oci.Deleted, listed.Items[0].LifecycleState)
		_, err = f.lb.CreateLoadBalancer(t.Context(), create)
		f.refused(err, 409, "InvalidatedRetryToken")
	})
}

func TestAReservedIPOutlivesItsLoadBalancer(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		ip, details := must(f.AddReservedIP("")), f.lbDetails()
		details.ReservedIps = []lb.ReservedIp{{Id: &ip.ID}}
		web := f.createLB(details)
		require.Equal(t, ip.Address, web.PublicAddress)
		var tree strings.Builder
		f.Tree(&tree)
		require.Contains(t, tree.String(), "reserved IP "+ip.Address.String()+" ASSIGNED")
		_, err := f.lb.CreateLoadBalancer(t.Context(), lb.CreateLoadBalancerRequest{CreateLoadBalancerDetails: details})
		f.refused(err, 400, "InvalidParameter")

		must(f.lb.DeleteLoadBalancer(t.Context(), lb.DeleteLoadBalancerRequest{LoadBalancerId: &web.ID}))
		f.OpenEverything()
		require.NotZero(t, f.get(f.createLB(details).PublicAddress))
		f.SetLimit(oci.Count100Mbps, 1)
		_, err = f.lb.CreateLoadBalancer(t.Context(), lb.CreateLoadBalancerRequest{CreateLoadBalancerDetails: f.lbDetails()})
		require.ErrorContains(t, err, "lb-100mbps-count")
	})
}

func TestRefusals(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		cert, _ := certificate("cert")
		details := f.lbDetails()
		in := details.Listeners["in"]
		in.SslConfiguration = &lb.SslConfigurationDetails{CertificateName: cert.CertificateName}
		details.Listeners["in"], details.Certificates = in, map[string]lb.CertificateDetails{"cert": cert}
		at := "/loadBalancers/" + f.createLB(details).ID
		for _, c := range []struct{ method, path, body, want string }{
			{"PUT", "", `{"displayname":"x"}`, "unknown fields"},
			{"PUT", "", `{"displayName":1}`, "wrong type"},
			{"PUT", "", `{"freeformTags":{"hawser.io":"x"}}`, "Invalid tag"},
			{"PUT", "/updateShape", `{"shapeName":"Flexible"}`, "must be one of"},
			{"PUT", "/updateShape", `{"shapeName":"flexible","shapeDetails":{"minimumBandwidthInMbps":10,"maximumBandwidthInMbps":8192}}`, "between 10 and 8000"},
			{"PUT", "/networkSecurityGroups", `{"networkSecurityGroupIds":["none"]}`, "400 RelatedResourceNotAuthorizedOrNotFound"},
			{"PUT", "/backendSets/set", `{"policy":"IP_HASH","healthChecker":{"protocol":"TCP"}}`, "400 MissingParameter"},
			{"POST", "/backendSets/set/backends", `{"ipAddress":"10.0.16.2","port":30080}`, "409"},
			{"POST", "/backendSets/set/backends", `{"ipAddress":"10.0.16.9","port":1,"isDrain":true}`, "unknown fields"},
			{"POST", "/certificates", `{"certificateName":"shop.example"}`, "must match"},
			{"POST", "/certificates", `{"certificateName":"shop","publicCertificate":"x","privateKey":"y"}`, "malformed"},
			{"DELETE", "/backendSets/set", "", "needs the backend set"},
			{"DELETE", "/certificates/cert", "", "409"},
			{"DELETE", "/listeners/none", "", "404 NotAuthorizedOrNotFound"},
		} {
			require.ErrorContains(t, f.Console(c.method, "lb", at+c.path, c.body, nil), c.want, c)
		}
	})
}
