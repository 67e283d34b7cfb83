package status

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	sim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

// balancer is a fixture with one kind of load balancer, and a person at the cloud's console.
type balancer struct {
	*fixture
	// kind holds the annotations that choose it, and outside those that ask for Nodes outside the cloud, if it can have them.
	kind, outside []string
	// reaction is how long it takes to follow a change of its members.
	reaction time.Duration
	// targets returns the addresses that the cloud forwards to.
	targets func() []netip.Addr
	// launch adds a server that has no Node.
	launch func(name string) (id string, address netip.Addr)
	// power stops or starts a server. remove deletes it, and the listing then shows it as deleted or lacks it.
	power  func(id string, on bool)
	remove func(id string, listed bool)
}

func huaweiBalancer(f *fixture, r *rig.Rig, kind ...string) *balancer {
	b := &balancer{fixture: f, kind: kind, reaction: followTime}
	b.targets = func() (targets []netip.Addr) {
		state := r.Cloud.State()
		for _, member := range state.Members {
			targets = append(targets, member.Address)
		}
		for _, rule := range state.DNATRules {
			targets = append(targets, rule.Target)
		}
		return targets
	}
	b.launch = func(name string) (string, netip.Addr) {
		server, err := r.Cloud.AddServer(sim.ServerSpec{Name: name})
		require.NoError(f.t, err)
		return server.ID, server.NICs[0].Address
	}
	b.power = func(id string, on bool) {
		status := "SHUTOFF"
		if on {
			status = "ACTIVE"
		}
		require.NoError(f.t, r.Cloud.SetServerStatus(id, status))
	}
	b.remove = func(id string, listed bool) {
		how := sim.Gone
		if listed {
			how = sim.ListedAsDeleted
		}
		require.NoError(f.t, r.Cloud.DeleteServer(id, how))
	}
	return b
}

func ociBalancer(f *fixture, r *rig.OCI, kind string) *balancer {
	b := &balancer{fixture: f, outside: []string{backends.OutsideNodesKey, "true"}, reaction: time.Minute}
	b.kind = []string{"oci.oraclecloud.com/load-balancer-type", kind, "oci.oraclecloud.com/security-rule-management-mode", "SL-All"}
	b.targets = func() (targets []netip.Addr) {
		for _, lb := range r.Cloud.State().Balancers {
			for _, set := range lb.BackendSets {
				for _, backend := range set.Backends {
					targets = append(targets, backend.Address)
				}
			}
		}
		return targets
	}
	b.launch = func(name string) (string, netip.Addr) {
		instance, err := r.Cloud.AddInstance(ocisim.InstanceSpec{Name: name})
		require.NoError(f.t, err)
		return instance.ID, instance.Address
	}
	b.power = func(id string, on bool) {
		state := ocisim.Stopped
		if on {
			state = ocisim.Running
		}
		require.NoError(f.t, r.Cloud.SetInstanceState(id, state))
	}
	b.remove = func(id string, listed bool) {
		if listed {
			require.NoError(f.t, r.Cloud.SetInstanceState(id, ocisim.Terminated))
		} else {
			require.NoError(f.t, r.Cloud.RemoveInstance(id))
		}
	}
	return b
}

func onOTC(o *sim.Options) { o.Profile = sim.OTC }

func onEveryBalancer(t *testing.T, test func(*testing.T, *balancer)) {
	dedicated := func(t *testing.T, f *fixture, r *rig.Rig) {
		b := huaweiBalancer(f, r, "elb.class", "dedicated")
		b.outside = []string{"elb.enable-cross-vpc", "true"}
		test(t, b)
	}
	t.Run("shared", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) { test(t, huaweiBalancer(f, r, "elb.class", "shared")) })
	})
	t.Run("dedicated", func(t *testing.T) { onHuawei(t, dedicated) })
	t.Run("otc", func(t *testing.T) { onHuawei(t, dedicated, onOTC) })
	for _, kind := range []string{"lb", "nlb"} {
		t.Run(kind, func(t *testing.T) {
			onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) { test(t, ociBalancer(f, r, kind)) })
		})
	}
}

// open creates the Service web, and waits until the cloud has built it.
func (b *balancer) open(edits ...func(*rig.Service)) {
	// The informers first take in the Nodes and pods that the test has set up.
	b.pass(followTime)
	s := b.Service("web", b.kind...)
	for _, edit := range edits {
		edit(s)
	}
	b.create(s)
	b.pass(2 * time.Minute)
}

func local(s *rig.Service) {
	s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, 32000
}

func annotated(pairs ...string) func(*rig.Service) {
	return func(s *rig.Service) { s.Annotate(pairs...) }
}

func (f *fixture) serverOf(node string) string {
	return strings.TrimPrefix(f.Node(node).ProviderID, "oci://")
}

// list causes a listing of servers, as the Node controller does, and lets the load balancer follow.
func (b *balancer) list() {
	b.pass(5 * time.Second)
	_, err := b.Inventory.Outsiders(b.t.Context(), nil, time.Now())
	require.NoError(b.t, err)
	b.pass(b.reaction)
}

func (b *balancer) switchOff(nodes ...string) {
	for _, node := range nodes {
		b.power(b.serverOf(node), false)
	}
	b.list()
}

// members names the rig's Nodes that the cloud forwards to, and gives the address of any other target.
func (b *balancer) members() (names []string) {
	for _, target := range b.targets() {
		name := target.String()
		for _, node := range b.Nodes {
			if slices.Contains(node.InternalIPs, target) {
				name = node.Name
			}
		}
		names = append(names, name)
	}
	return names
}

func (b *balancer) requireMembers(names ...string) {
	b.t.Helper()
	require.ElementsMatch(b.t, names, b.members())
}

// requireQuietRestart also shows that `hawser plan` sees the Nodes as the controller does.
func (b *balancer) requireQuietRestart() {
	b.t.Helper()
	b.stop()
	b.Writes()
	report, text := b.plan()
	require.Empty(b.t, report.Services[0].Steps, text)
	b.start()
	b.pass(2 * driftPeriod)
	require.Empty(b.t, b.Writes())
}

func (f *fixture) editNode(name string, change func(*corev1.Node)) {
	node, err := f.client.CoreV1().Nodes().Get(f.t.Context(), name, metav1.GetOptions{})
	require.NoError(f.t, err)
	change(node)
	_, err = f.client.CoreV1().Nodes().Update(f.t.Context(), node, metav1.UpdateOptions{})
	require.NoError(f.t, err)
}

func notReady(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown }

func unmanaged(node *corev1.Node) { node.Labels[cloud.ManagedLabel] = "false" }

// joinFromOutside adds a Node of another cloud.
func (f *fixture) joinFromOutside(name, address string) {
	node := cloud.Node{
		Name: name, ProviderID: "aws:///eu-west-1a/i-" + name, Zone: "eu-west-1a", Ready: true,
		InternalIPs: []netip.Addr{netip.MustParseAddr(address)},
	}
	f.Nodes = append(f.Nodes, node)
	f.register(node)
}

// warnings returns the Warning events, and forgets all events so far.
// It leaves out those about health, since no program answers on the nodes of most tests.
func (f *fixture) warnings() []string {
	return slices.DeleteFunc(f.client.Events.TakeTexts(), func(event string) bool {
		return !strings.HasPrefix(event, corev1.EventTypeWarning) || isHealthEvent(event)
	})
}
