package status

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cli/list"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/fakecluster/fakeview"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const ociLB = "service.beta.kubernetes.io/oci-load-balancer-"

type printable interface{ WriteText(io.Writer) error }

// quickOCI spares the rig most of its polls, which take real time.
func quickOCI(o *ocisim.Options) {
	o.ProvisionTime, o.UpdateTime = 100*time.Millisecond, 100*time.Millisecond
}

func onEveryQuickCloud(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("huawei", func(t *testing.T) { onHuawei(t, func(t *testing.T, f *fixture, _ *rig.Rig) { test(t, f) }) })
	t.Run("oci", func(t *testing.T) { onOCI(t, func(t *testing.T, f *fixture, _ *rig.OCI) { test(t, f) }, quickOCI) })
}

func (f *fixture) lister() cloud.Lister {
	if balancers, ok := f.Balancers.(*huawei.Balancers); ok {
		return huawei.NewLister(balancers)
	}
	return f.Balancers.(cloud.Lister)
}

// listWith runs a form of `hawser list` with a provider that remembers nothing, and leaves its calls in the simulator's log.
func (f *fixture) listWith(namespace string, run func(context.Context, list.Options) (printable, error)) string {
	f.t.Helper()
	f.stop()
	ctx, cancel := context.WithCancel(klog.NewContext(f.t.Context(), klog.Logger{}))
	defer cancel()
	v, err := fakeview.Start(ctx, f.options(ctx))
	require.NoError(f.t, err)
	f.pass(time.Second)
	f.Simulator.ResetCalls()
	report, err := run(ctx, list.Options{Balancers: f.Balancers, Lister: f.lister(), View: v, Namespace: namespace})
	require.NoError(f.t, err)
	require.Empty(f.t, f.Simulator.Writes())
	var text strings.Builder
	require.NoError(f.t, report.WriteText(&text))
	// The tests compare rows whatever the widths of the columns.
	return regexp.MustCompile(` +`).ReplaceAllString(text.String(), " ")
}

func (f *fixture) list(namespace string) (report list.Report, text string) {
	f.t.Helper()
	text = f.listWith(namespace, func(ctx context.Context, o list.Options) (_ printable, err error) {
		report, err = list.Services(ctx, o)
		return report, err
	})
	return report, text
}

func (f *fixture) listAllClusters() string {
	f.t.Helper()
	return f.listWith("", func(ctx context.Context, o list.Options) (printable, error) {
		o.View = nil
		return list.AllClusters(ctx, o, f.ClusterID)
	})
}

// converged gives a Service its load balancer without a controller, so that the rig runs the programs on its nodes.
func (f *fixture) converged(s *rig.Service) *rig.Service {
	f.t.Helper()
	f.stop()
	s.Converge()
	f.create(s)
	return s
}

// elsewhere gives a Service of another cluster a load balancer.
func (f *fixture) elsewhere(cluster, name string) *rig.Service {
	f.t.Helper()
	own := f.ClusterID
	defer func() { f.ClusterID = own }()
	f.ClusterID = cluster
	s := f.Service(name, f.public...)
	s.Converge()
	s.Forget()
	return s
}

// addTLSSecret returns the day on which the certificate expires.
func (f *fixture) addTLSSecret() string {
	c := traffic.NewCertificate(f.t, "shop.example")
	f.Secrets["tls"] = cloud.Secret{Type: corev1.SecretTypeTLS, Data: map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key}}
	// OCI names a Secret with its namespace.
	f.Secrets[namespace+"/tls"] = f.Secrets["tls"]
	leaf, err := cloud.ParseLeaf(c.Chain)
	require.NoError(f.t, err)
	return leaf.NotAfter.UTC().Format(time.DateOnly)
}

func TestListDescribesEachKindOfServiceOnHuaweiCloudAndOTC(t *testing.T) {
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		t.Run(string(profile), func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				expires := f.addTLSSecret()
				web := f.converged(f.Service("web", f.public...).Annotate("elb.class", "dedicated", "hawser.io/tls-secret", "tls"))
				lb := web.Balancer()
				guest := f.Service("guest", "elb.id", lb.ID, "elb.protocol-port", "http:81", "elb.health-check-flag", "off")
				guest.Spec.Ports[0].Port = 81
				f.converged(guest)
				db := f.converged(f.Service("db", "elb.class", "shared").AddPort(corev1.ProtocolTCP, 81))
				f.Silence(nodePortOf(f, db, 1))
				f.annotate("db", "hawser.io/paused", "true")
				gateway, err := r.Cloud.AddNATGateway("nat", "")
				require.NoError(t, err)
				eip, err := r.Cloud.AddEIP(sim.EIPSpec{})
				require.NoError(t, err)
				nat := f.Service("nat", "elb.class", "dnat", "natgateway.id", gateway.ID).AddPod("a", "node-1", "172.16.0.1")
				nat.Spec.LoadBalancerIP = eip.Address.String()
				f.converged(nat)
				f.create(f.Service("new"))
				f.pass(longEnough)

				report, text := f.list("")
				size := `L7_flavor\S+ ` + strings.Join(lb.Zones, ",") + " 5 " + lb.ID
				require.Regexp(t, fmt.Sprintf(`shop web no %s 3/3 %s dedicated \S*%s\n`, web.Address(), expires, size), text)
				require.Regexp(t, fmt.Sprintf(`shop guest no %s - - dedicated \S*%s \(existing\)\n`, web.Address(), size), text)
				require.Contains(t, text, fmt.Sprintf("shop db no %s 2/3 - shared - - - %s\n", db.Address(), db.Balancer().ID))
				require.Regexp(t, fmt.Sprintf(`shop nat no %s - - dnat - - \d+ %s \(existing\)\n`, eip.Address, gateway.ID), text)
				require.Contains(t, text, "shop new no - - - - - - - -\n")
				require.Equal(t, []list.Port{{Protocol: "TCP", Port: 80, Members: 3, Healthy: new(3)}, {Protocol: "TCP", Port: 81, Members: 3, Healthy: new(2)}},
					report.Services[0].Ports)
				require.Empty(t, report.Unused)
				require.False(t, report.Incomplete())

				all := f.listAllClusters()
				require.Contains(t, all, fmt.Sprintf(" listener %s\n", guest.Listener(81).ID))
				require.Contains(t, all, fmt.Sprintf("cluster-1 shop nat %s DNAT rule ", eip.Address))
				require.NotContains(t, all, " EIP ")
			}, func(o *sim.Options) { o.Profile = profile })
		})
	}
}

func nodePortOf(f *fixture, s *rig.Service, port int) netip.AddrPort {
	return netip.AddrPortFrom(f.Nodes[0].InternalIPs[0], uint16(s.Spec.Ports[port].NodePort))
}

func TestListDescribesBothKindsOfBalancerOnOCI(t *testing.T) {
	onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) {
		expires := f.addTLSSecret()
		web := f.converged(f.Service("web", ociLB+"ssl-ports", "80", ociLB+"tls-secret", "tls",
			ociLB+"shape", "flexible", ociLB+"shape-flex-min", "10", ociLB+"shape-flex-max", "50"))
		// A balancer without its mark and name is nobody's.
		existing := r.Balancer(f.elsewhere("other", "host")).ID
		r.Console(http.MethodPut, "lb", "/loadBalancers/"+existing, `{"displayName":"by-hand","freeformTags":{}}`)
		f.pass(time.Minute)
		f.Restart()
		guest := f.Service("guest", "hawser.io/load-balancer-id", existing)
		guest.Spec.Ports[0].Port = 81
		f.converged(guest)
		fixed := f.converged(f.Service("fixed"))
		nlb := f.converged(f.Service("nlb", "oci.oraclecloud.com/load-balancer-type", "nlb", "oci.oraclecloud.com/security-rule-management-mode", "SL-All"))
		f.Silence(netip.AddrPortFrom(f.Nodes[0].InternalIPs[0], rig.KubeProxyPort))
		f.pass(longEnough)

		report, text := f.list("")
		require.Contains(t, text, fmt.Sprintf("shop web no %s 2/3 %s lb flexible regional 10-50 %s\n", web.Address(), expires, r.Balancer(web).ID))
		require.Contains(t, text, fmt.Sprintf("shop guest no %s 2/3 - lb 100Mbps regional 100 %s (existing)\n", guest.Address(), existing))
		require.Contains(t, text, fmt.Sprintf("shop fixed no %s 2/3 - lb 100Mbps regional 100 ", fixed.Address()))
		require.Regexp(t, fmt.Sprintf("shop nlb no %s\\S* 2/3 - nlb - regional - ocid1.networkloadbalancer", nlb.Address()), text)
		require.Empty(t, report.Unused)
		require.Contains(t, f.listAllClusters(), fmt.Sprintf("cluster-1 - - %s listener %s/", guest.Address(), existing))
	}, quickOCI)
}

func TestListShowsOrphansAndOtherClustersApart(t *testing.T) {
	onEveryQuickCloud(t, func(t *testing.T, f *fixture) {
		f.serve("web", f.public...)
		f.stop()
		orphan, theirs := f.elsewhere(f.ClusterID, "gone"), f.elsewhere("lost", "web")

		report, text := f.list("")
		require.Contains(t, text, "shop web yes ")
		require.Len(t, report.Unused, 1, text)
		require.Regexp(t, fmt.Sprintf(`still billed:\n.*\nshop gone orphaned %s\S* load balancer `, orphan.Address()), text)
		require.NotContains(t, text, theirs.Address().String())

		_, text = f.list("other")
		require.Equal(t, "Cluster id: cluster-1. Services: 0. Billed, and serving no Service: 0.\n", text)

		text = f.listAllClusters()
		require.Regexp(t, fmt.Sprintf(`\ncluster-1 shop gone .*\ncluster-1 shop web .*\nlost shop web \S*%s\S* load balancer \S+\n\n`, theirs.Address()), text)
		require.Contains(t, text, "hawser adopt --from-cluster")
	})
}

func TestListShowsWhatWasKept(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, _ *rig.Rig) {
		f.serve("eip", append(f.public, "elb.keep-eip", "true")...)
		f.serve("all", append(f.public, "elb.instance-reclaim-policy", "retain")...)
		eip, all := f.get("eip").Status.LoadBalancer.Ingress[0].IP, f.get("all").Status.LoadBalancer.Ingress[0].IP
		for _, name := range []string{"eip", "all"} {
			require.NoError(t, f.client.CoreV1().Services(namespace).Delete(t.Context(), name, metav1.DeleteOptions{}))
		}
		f.pass(longEnough)
		report, text := f.list("")
		require.Contains(t, text, "shop eip kept "+eip+" EIP - - - 5 ")
		require.Contains(t, text, "shop all kept "+all+",")
		require.Len(t, report.Unused, 2, text)

		f.ClusterID = "rebuilt"
		report, text = f.list("")
		require.Empty(t, report.Unused, text)
		require.Contains(t, f.listAllClusters(), "shop eip "+eip+" kept EIP ")
	})
}

func TestListMakesNoCallForEachService(t *testing.T) {
	onEveryQuickCloud(t, func(t *testing.T, f *fixture) {
		f.addTLSSecret()
		annotations := []string{ociLB + "ssl-ports", "80", ociLB + "tls-secret", "tls"}
		if f.public != nil {
			annotations = []string{
				"elb.eip-auto-create-option", `{"ip_type":"5_bgp","bandwidth_size":5,"share_type":"PER","charge_mode":"traffic"}`,
				"elb.class", "dedicated", "elb.tags", "team=shop", "hawser.io/tls-secret", "tls",
			}
		}
		callsAfterAdding := func(names ...string) map[string]int {
			for _, name := range names {
				f.converged(f.Service(name, annotations...))
			}
			// No Service is as it asks, so a plan would read the objects of each again.
			for _, name := range names {
				f.restrict(name, "198.51.100.0/24")
			}
			f.pass(longEnough)
			_, text := f.list("")
			require.NotContains(t, text, "Not ")
			counts := map[string]int{}
			for _, call := range f.Simulator.Calls() {
				counts[call.Operation]++
			}
			return counts
		}
		require.Equal(t, callsAfterAdding("a"), callsAfterAdding("b", "c", "d"))
	})
}

func TestListSaysWhatItCouldNotRead(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, _ *rig.Rig) {
		f.serve("web", f.public...)
		for status, incomplete := range map[int]bool{http.StatusForbidden: false, http.StatusInternalServerError: true} {
			remove := f.Simulator.Inject(calls.Fault{Operation: "ListDnatRules", Status: status})
			report, text := f.list("")
			require.Contains(t, text, "shop web yes ")
			require.Equal(t, incomplete, strings.Contains(text, "Not listed: DNAT rules: "), text)
			require.Equal(t, incomplete, report.Incomplete(), text)
			remove()
		}
		f.Simulator.Inject(calls.Fault{Operation: "ListCertificates", Status: http.StatusInternalServerError})
		report, text := f.list("")
		require.Contains(t, text, "shop web yes ")
		require.Contains(t, text, "Not listed: what was kept: ")
		require.True(t, report.Incomplete())
	})
}

func TestTheDoctorTellsOfAServicesNameUnderAnotherClusterID(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		f.serve("web", f.public...)
		f.stop()
		f.elsewhere("lost", "unrelated")
		require.NotContains(t, runDoctor(f, r), "other clusters")
		theirs := f.elsewhere("lost", "web")
		text := runDoctor(f, r)
		require.Regexp(t, `warning .*Service shop/web: its name is also on the load balancer .*`+theirs.Address().String()+`.*, of the cluster lost\n`, text)
		require.Contains(t, text, "run hawser adopt web -n shop --id "+theirs.Balancer().ID+"\n")
	})
}
