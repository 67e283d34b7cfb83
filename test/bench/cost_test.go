package bench

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/sandbox/calls"
)

// frequentRefresh shortens the five seconds that the manifest sets between updates of the Nodes' status.
const frequentRefresh = "--node-status-update-frequency=250ms"

func TestOneServiceOnFiftyNodesTakesFewCalls(t *testing.T) {
	got := oneService(newTestEnv(t, fiftyNodes, hawser(), timings{}))
	require.LessOrEqual(t, len(got.calls), 35, got.byOperation())
	require.Equal(t, len(ports), count(got.calls, func(call calls.Call) bool { return call.Operation == "UpdateHealthMonitor" }), got.byOperation())
}

func TestRestartWhenConvergedWritesNothingAndReadsLittle(t *testing.T) {
	s := newTestEnv(t, tenNodes, hawser(frequentRefresh), timings{})
	servicesAtOnce(s)
	oneMoreNode(s)
	requireCheapRestart(s, 40)
}

func TestServicesOnOCITakeFewCalls(t *testing.T) {
	s := newTestEnv(t, tenInstances, hawser(frequentRefresh), timings{})
	// On a busy machine caches expire, which adds reads, and fewer writes to the security lists are batched.
	got := servicesAtOnce(s)
	created := got.began
	require.Equal(t, manyServices, count(got.calls, func(call calls.Call) bool { return call.Write && call.Service == "lb" }), got.byOperation())
	require.LessOrEqual(t, got.writes(), 3*manyServices, got.byOperation())
	require.LessOrEqual(t, untimedReads(s, got, created), 3*manyServices, got.byOperation())

	got = oneMoreNode(s)
	require.Equal(t, manyServices*len(ports), got.writes(), got.byOperation())
	require.LessOrEqual(t, untimedReads(s, got, created), 2*manyServices, got.byOperation())

	requireCheapRestart(s, 50)
}

// untimedReads leaves out the reads that timers cause, whose number depends on the machine's speed.
// Those are the refreshes of Nodes, and the polls of a new backend set's health, of which one is due every five seconds at most.
func untimedReads(s *testEnv, got result, created time.Time) int {
	due := int(time.Since(created)/(5*time.Second)) * manyServices * len(ports)
	polls := count(got.calls, func(call calls.Call) bool { return strings.Contains(call.Operation, "Health") })
	return got.reads() - count(got.calls, s.cloud.refreshes) - min(polls, due)
}

func TestNewNodesInAPrivateSubnetOnOCIShareTheirReads(t *testing.T) {
	s := newTestEnv(t, privateSubnet, hawser(), timings{})
	servers := s.addServers(50)
	got := s.measure(func() { s.register(servers) })
	require.LessOrEqual(t, len(got.calls), len(servers)/2, got.byOperation())
}

// requireCheapRestart needs a contender with frequentRefresh.
func requireCheapRestart(s *testEnv, reads int) {
	t := s.t
	s.stop()
	// The conditions are removed here. When they are back, the new process has synced each Service.
	for name := range s.backends {
		_, err := s.Client.CoreV1().Services(namespace).Patch(t.Context(), name, types.MergePatchType,
			[]byte(`{"status":{"conditions":null}}`), metav1.PatchOptions{}, "status")
		require.NoError(t, err)
	}
	got := s.measure(func() {
		s.start()
		s.await("a sync of every Service", s.verifyConditions)
		// With the flags of Huawei's manifest there are six refreshes in the 30 seconds that the benchmark watches.
		s.awaitRefreshes(6)
	})
	require.Zero(t, got.writes(), got.byOperation())
	require.LessOrEqual(t, got.reads(), reads, got.byOperation())
}

func TestPollingExhaustsQuota(t *testing.T) {
	const nodes = 300
	s := newTestEnv(t, setting{cloud: huawei{}, nodes: 1}, hawser(frequentRefresh, "--kube-api-qps=500", "--kube-api-burst=1000"), timings{})
	s.Cloud.SetRateLimit(5)
	// A busy machine might never reach the limit.
	s.Cloud.Inject(calls.Fault{Service: "elb", Status: http.StatusTooManyRequests, Times: 1})

	s.register(s.addServers(nodes - 1))
	s.await("the Nodes", s.verify)
	// A Service gets its share of the quota while the Nodes are being refreshed.
	service := serviceNames(1)
	s.setEndpoint(service[0], s.servers[0], true)
	s.expose(service, selectByOwnLabel)
	s.await("the Service", s.verify)
	s.awaitRefreshes(3)

	all := result{calls: s.Cloud.Calls()}
	serverReads := count(all.calls, func(call calls.Call) bool { return call.Service == "ecs" })
	require.Less(t, serverReads, nodes/3, "servers are listed and cached:\n%s", all.byOperation())
	require.Positive(t, all.refused())
	// A caller that kept its pace would be refused by an instant cloud hundreds of times a second.
	require.Less(t, all.refused(), 2*(len(all.calls)-all.refused()), "a 429 slows the caller down:\n%s", all.byOperation())

	// The metric and the cloud's count differ while a call is under way.
	s.await("the metric to agree with the cloud", func() error {
		counted, refused := s.countedCalls()
		if made := s.Cloud.Calls(); counted != len(made) || refused != count(made, throttled) {
			return fmt.Errorf("it has %d calls with %d throttled, and the cloud %d with %d", counted, refused, len(made), count(made, throttled))
		}
		return nil
	})
}

// verifyConditions asks the API server, since the informer's copy may be older than the conditions' removal.
func (s *testEnv) verifyConditions() error {
	for name := range s.backends {
		service, err := s.Client.CoreV1().Services(namespace).Get(s.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !meta.IsStatusConditionTrue(service.Status.Conditions, "LoadBalancerReady") {
			return fmt.Errorf("%s is not ready", name)
		}
	}
	return nil
}

// awaitRefreshes takes a Node's address away that many times. Only a refresh of all Nodes brings it back.
func (s *testEnv) awaitRefreshes(n int) {
	s.t.Helper()
	nodes, name := s.Client.CoreV1().Nodes(), s.servers[0].name
	onlyHostname := fmt.Appendf(nil, `{"status":{"addresses":[{"type":%q,"address":%q}]}}`, corev1.NodeHostName, name)
	for range n {
		_, err := nodes.Patch(s.t.Context(), name, types.MergePatchType, onlyHostname, metav1.PatchOptions{}, "status")
		require.NoError(s.t, err)
		s.await("a refresh of the Nodes", func() error {
			node, err := nodes.Get(s.t.Context(), name, metav1.GetOptions{})
			if err == nil && len(node.Status.Addresses) == 1 {
				return errors.New("the address is not back")
			}
			return err
		})
	}
}

// countedCalls sums hawser_cloud_calls_total.
func (s *testEnv) countedCalls() (all, refused int) {
	s.t.Helper()
	metrics, err := s.controller.Get(s.t.Context(), "/metrics")
	require.NoError(s.t, err)
	for line := range strings.Lines(metrics) {
		if series, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(series, "hawser_cloud_calls_total{") {
			n, err := strconv.Atoi(value)
			require.NoError(s.t, err, line)
			if all += n; strings.Contains(series, `result="throttled"`) {
				refused += n
			}
		}
	}
	return all, refused
}
