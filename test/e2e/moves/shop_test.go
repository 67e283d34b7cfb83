package moves

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/traffic"
)

const (
	namespace = "shop"
	services  = 20
	replicas  = 3
)

var patiently = poll.Options{Timeout: 3 * time.Minute, Interval: 250 * time.Millisecond}

// shop is the namespace with the twenty Services, in one cluster.
type shop struct {
	*harness.App
	t *testing.T
}

// addresses maps the name of each Service to the addresses in its status.
type addresses map[string][]string

func openShop(t *testing.T, c *harness.Cluster) *shop {
	s := &shop{App: c.AppIn(t, namespace), t: t}
	s.Deploy(replicas)
	s.Pods()
	return s
}

// create makes public Services of every kind that the cloud has, under both traffic policies.
func (s *shop) create(edits ...func(*corev1.Service)) {
	for i := range services {
		s.Expose(append([]func(*corev1.Service){s.kind(i)}, edits...)...)
	}
}

func (s *shop) kind(i int) func(*corev1.Service) {
	return func(service *corev1.Service) {
		service.Name = fmt.Sprintf("web-%02d", i)
		if i%4 >= 2 {
			service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		}
		switch {
		case s.OCI != nil && i%2 == 0:
			harness.Annotate("oci.oraclecloud.com/load-balancer-type", "nlb", "oci.oraclecloud.com/security-rule-management-mode", "SL-All")(service)
		case s.OCI != nil:
		default:
			harness.PublicIP(service)
			harness.Annotate("elb.class", []string{"dedicated", "shared"}[i%2])(service)
			// The earlier version has other defaults for these two, so a rollback would change them.
			harness.Annotate("hawser.io/manage-security-group", "true", "elb.enable-transparent-client-ip", "true")(service)
			if i%5 == 0 {
				service.Spec.LoadBalancerSourceRanges = []string{traffic.Internet + "/32"}
			}
		}
	}
}

func (s *shop) list() []corev1.Service {
	list, err := s.Client.CoreV1().Services(namespace).List(s.t.Context(), metav1.ListOptions{})
	require.NoError(s.t, err)
	return list.Items
}

func (s *shop) addresses() addresses {
	all := addresses{}
	for _, service := range s.list() {
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			all[service.Name] = append(all[service.Name], ingress.IP)
		}
	}
	return all
}

// await waits until LoadBalancerReady has that reason on every Service, and returns its messages by the Service's name.
func (s *shop) await(reason string) (messages map[string]string) {
	s.t.Helper()
	patiently.Until(s.t, "every Service to report "+reason, func() error {
		messages = map[string]string{}
		for _, service := range s.list() {
			c := meta.FindStatusCondition(service.Status.Conditions, "LoadBalancerReady")
			if c == nil || c.Reason != reason {
				return fmt.Errorf("%s has %+v", service.Name, c)
			}
			messages[service.Name] = c.Message
		}
		return nil
	})
	require.Len(s.t, messages, services)
	return messages
}

// settle waits until every Service is ready at these addresses, and the controller has nothing left to do.
func (s *shop) settle(want addresses) {
	s.t.Helper()
	patiently.Until(s.t, "the addresses", func() error {
		if has := s.addresses(); !maps.EqualFunc(has, want, slices.Equal) {
			return fmt.Errorf("they are %v, and not %v", has, want)
		}
		return nil
	})
	s.await("EnsuredLoadBalancer")
	patiently.Until(s.t, "an empty plan", func() error {
		if out, code := s.Hawser(s.t, "plan", "--exit-code"); code != 0 {
			return errors.New(out)
		}
		return nil
	})
}

func (s *shop) deleteAll() {
	s.t.Helper()
	s.Run(s.t, "delete", "services", "-n", namespace, "--all", "--wait=false")
	patiently.Until(s.t, "the Services to go", func() error {
		if left := s.list(); len(left) > 0 {
			return fmt.Errorf("%s has %+v", left[0].Name, left[0].Status.Conditions)
		}
		return nil
	})
}

// restore replaces every Service with a copy from a backup, which has a new UID.
// Meanwhile the control plane is down for the controller and for kube-proxy, and the nodes go on forwarding.
func (s *shop) restore(withStatus bool) {
	s.Restart(s.t, func() {
		defer s.Proxy.Hold()()
		api := s.Client.CoreV1().Services(namespace)
		for _, old := range s.list() {
			old.Finalizers = nil
			_, err := api.Update(s.t.Context(), &old, metav1.UpdateOptions{})
			require.NoError(s.t, err)
			require.NoError(s.t, api.Delete(s.t.Context(), old.Name, metav1.DeleteOptions{}))
			backup := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: old.Name, Annotations: old.Annotations}, Spec: old.Spec}
			restored, err := api.Create(s.t.Context(), backup, metav1.CreateOptions{})
			require.NoError(s.t, err)
			if withStatus {
				restored.Status = old.Status
				_, err = api.UpdateStatus(s.t.Context(), restored, metav1.UpdateOptions{})
				require.NoError(s.t, err)
			}
		}
		s.awaitEndpoints()
	})
}

func (s *shop) awaitEndpoints() {
	current := s.list()
	patiently.Until(s.t, "the EndpointSlices", func() error {
		list, err := s.Client.DiscoveryV1().EndpointSlices(namespace).List(s.t.Context(), metav1.ListOptions{})
		require.NoError(s.t, err)
		for _, service := range current {
			complete := func(e discoveryv1.EndpointSlice) bool {
				return metav1.IsControlledBy(&e, &service) && len(e.Endpoints) == replicas
			}
			if !slices.ContainsFunc(list.Items, complete) {
				return fmt.Errorf("%s has none", service.Name)
			}
		}
		return nil
	})
}

func (a addresses) public() (targets []netip.AddrPort) {
	for _, ips := range a {
		targets = append(targets, netip.AddrPortFrom(netip.MustParseAddr(ips[0]), 80))
	}
	return targets
}

// requireServes waits until every address is answered by this cluster's pods alone.
func (s *shop) requireServes(a addresses) {
	s.t.Helper()
	client, pods := s.InternetClient(s.t), s.Pods()
	for _, at := range a.public() {
		patiently.Until(s.t, "answers on "+at.String(), func() error {
			answers, err := client.Count(traffic.HTTP, at, 12)
			for name := range answers {
				if !slices.Contains(pods, name) {
					return fmt.Errorf("%s is no pod of this cluster", name)
				}
			}
			return err
		})
	}
}

// underLoad sends HTTP requests to all addresses in turn while the move runs, and checks that none fails.
func (s *shop) underLoad(what string, a addresses, move func()) {
	s.t.Helper()
	targets, began := a.public(), time.Now()
	var turn atomic.Int64
	stop := s.InternetClient(s.t).Load(func(c traffic.Client) (traffic.Reply, error) {
		return c.Ask(traffic.HTTP, targets[int(turn.Add(1))%len(targets)])
	})
	move()
	result := stop()
	require.Zero(s.t, len(result.Failures), "%s: the first failures are %v", what, result.Failures[:min(5, len(result.Failures))])
	require.Greater(s.t, int(turn.Load()), 5*services)
	s.t.Logf("%s: %d requests in %s, none lost", what, turn.Load(), time.Since(began).Round(time.Second))
}
