package bench

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/test/e2e/harness"
)

// commands holds what the works of Hawser's commands do differently from cloud to cloud. No peer has such commands.
type commands struct {
	// on has room for 200 Services, and edits make a Service public.
	on    setting
	edits []func(*corev1.Service)
	// deletion is the floor for deleting a few Services, and move that for moving a load balancer's mark.
	deletion, move floor
}

func commandsOnHuawei() commands {
	return commands{on: unprobed, edits: []func(*corev1.Service){harness.PublicIP}, deletion: deletionFloor(manyServices), move: chainOf(1)}
}

// commandsOnOCI has these chains: read the load balancer, delete it, see it gone and remove its rules; write the mark and see it.
func commandsOnOCI() commands {
	withWorkRequest := func(calls time.Duration) floor {
		return func(cloud timings) time.Duration { return cloud.provision + chainOf(calls)(cloud) }
	}
	return commands{on: spreadInstances, deletion: withWorkRequest(4), move: withWorkRequest(2)}
}

// afterSearch adds what every command begins with: one call alone that tries the credentials, and then the listings.
func afterSearch(rest floor) floor {
	return func(cloud timings) time.Duration { return chainOf(2)(cloud) + rest(cloud) }
}

func (c commands) series() []series {
	return slices.Concat(atBothSizes(c.onManyNodes), atBothSizes(c.onManyServices), atBothSizes(c.deletions))
}

// onManyNodes has in its floor the reads of what only a listing names: the Nodes' security groups, or on OCI their VNICs.
func (c commands) onManyNodes(n size) series {
	c.on.nodes = n.of(200)
	// By default, only 100 of the Nodes would be members.
	c.edits = append(slices.Clone(c.edits), harness.Annotate("hawser.io/max-backends", "200"))
	title := fmt.Sprintf("hawser doctor, one Service on %d nodes", c.on.nodes)
	return series{c.on, []work{{"doctor-nodes", title, c.with(1, doctor), afterSearch(chainOf(1))}}, false}
}

func (c commands) onManyServices(n size) series {
	services := n.of(200)
	title := func(command string) string {
		return fmt.Sprintf("hawser %s, %d Services on %d nodes", command, services, c.on.nodes)
	}
	return series{c.on, []work{
		{"doctor-services", title("doctor"), c.with(services, doctor), afterSearch(chainOf(1))},
		{"list", title("list"), list, afterSearch(chainOf(0))},
		{"plan", title("plan"), plan, afterSearch(chainOf(1))},
		{"adopt", fmt.Sprintf("hawser adopt, one of those %d", services), c.adopt, afterSearch(c.move)},
	}, false}
}

func (c commands) deletions(n size) series {
	services := n.of(manyServices)
	return series{c.on, []work{
		{"delete-few", fmt.Sprintf("Deleting %d Services", services), c.with(services, deleteServices), c.deletion},
		{"orphans", fmt.Sprintf("hawser orphans --delete, %d orphans", services), c.with(services, deleteOrphans), afterSearch(c.deletion)},
	}, false}
}

// with creates that many Services before a work, off the clock.
func (c commands) with(services int, run func(*testEnv) result) func(*testEnv) result {
	return func(s *testEnv) result {
		s.expose(serviceNames(services), c.edits...)
		s.await("the load balancers", s.verify)
		s.settle()
		return run(s)
	}
}

func (s *testEnv) serviceNames() []string { return slices.Sorted(maps.Keys(s.backends)) }

// requireInOrder checks that the output names every Service, and in the order of their names.
func (s *testEnv) requireInOrder(output, format string) {
	s.t.Helper()
	rest := output
	for _, name := range s.serviceNames() {
		var found bool
		_, rest, found = strings.Cut(rest, fmt.Sprintf(format, name))
		require.True(s.t, found, "%s is missing or out of order:\n%s", name, output)
	}
}

func doctor(s *testEnv) result {
	r, output := s.command("doctor")
	require.Contains(s.t, output, fmt.Sprintf("%[1]d of %[1]d are initialised", len(s.servers)))
	s.requireInOrder(output, "Service default/%s:")
	return r
}

func list(s *testEnv) result {
	r, output := s.command("list")
	s.requireInOrder(output, " %s ")
	return r
}

func plan(s *testEnv) result {
	r, output := s.command("plan", "--exit-code")
	s.requireInOrder(output, "default/%s ")
	return r
}

// abandon removes Services while the controller is stopped, so that their resources stay.
func (s *testEnv) abandon(names []string) {
	s.t.Helper()
	s.stop()
	services := s.Client.CoreV1().Services(namespace)
	inParallel(s, names, func(name string) error {
		_, err := services.Patch(s.t.Context(), name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		if err != nil {
			return err
		}
		return services.Delete(s.t.Context(), name, metav1.DeleteOptions{})
	})
	for _, name := range names {
		delete(s.backends, name)
	}
}

// adopt gives a new Service the load balancer of an abandoned one. The controller is stopped meanwhile, or it would make another.
func (c commands) adopt(s *testEnv) result {
	const former, adopter = "web-01", "new-01"
	service, err := s.services.Get(former)
	require.NoError(s.t, err)
	address := service.Status.LoadBalancer.Ingress[0].IP
	s.abandon([]string{former})
	s.expose([]string{adopter}, c.edits...)
	r, _ := s.command("adopt", "-n", namespace, adopter, "--id", address, "--yes")
	s.start()
	s.await("the adopted load balancer", s.verify)
	service, err = s.services.Get(adopter)
	require.NoError(s.t, err)
	require.Equal(s.t, address, service.Status.LoadBalancer.Ingress[0].IP)
	return r
}

func deleteOrphans(s *testEnv) result {
	names := s.serviceNames()
	s.abandon(names)
	s.start()
	r, output := s.command("orphans", "--delete", "--yes", "--min-age=0")
	require.Contains(s.t, output, fmt.Sprintf("Cleaned up: %d.\n", len(names)))
	require.NoError(s.t, s.verifyNothingLeft())
	return r
}

func TestCommandsTakeFewCalls(t *testing.T) {
	// With a health check of their own, the Services are finished without a wait for the end of the fast probes.
	onHuawei := commandsOnHuawei()
	onHuawei.edits = append(onHuawei.edits, harness.Annotate("elb.health-check-option", `{"delay":5}`))
	for name, test := range map[string]struct {
		commands
		// These bounds leave out the reads of servers, which expire on a busy machine.
		doctor, list, plan, adopt, perOrphan int
	}{
		"huawei": {onHuawei, 40, 18, 22, 60, 30},
		"oci":    {commandsOnOCI(), 20, 10, 14, 32, 10},
	} {
		t.Run(name, func(t *testing.T) {
			test.on.nodes = tenth.of(200)
			s := newTestEnv(t, test.on, hawser("--leader-elect-lease-duration=2m"), timings{})
			requireAtMost := func(limit int, got result) result {
				t.Helper()
				assert.LessOrEqual(t, len(got.calls)-count(got.calls, s.cloud.refreshes), limit, got.byOperation())
				return got
			}
			// The controller's own calls would be counted too. Its lease still shows a leader to the doctor.
			withoutController := func(s *testEnv) result { s.controller.Kill(); return doctor(s) }
			require.Zero(t, requireAtMost(test.doctor, test.with(manyServices, withoutController)(s)).writes())
			require.Zero(t, requireAtMost(test.list, list(s)).writes())
			require.Zero(t, requireAtMost(test.plan, plan(s)).writes())
			requireAtMost(test.adopt, test.commands.adopt(s))
			requireAtMost(test.perOrphan*manyServices, deleteOrphans(s))
		})
	}
}
