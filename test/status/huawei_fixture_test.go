package status

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// followTime is how long a healthy Service may take to follow its backends.
const followTime = 2 * time.Second

// outages are the ways in which a call can be out of order.
var outages = map[string]sim.Fault{"hangs": {Hang: true}, "answers 500": {Status: http.StatusInternalServerError}}

func breakCalls(r *rig.Rig, fault sim.Fault, operations ...string) (mend func()) {
	var removals []func()
	for _, fault.Operation = range operations {
		removals = append(removals, r.Cloud.Inject(fault))
	}
	return func() {
		for _, remove := range removals {
			remove()
		}
	}
}

// pointingAt counts the members and DNAT rules that lead to a Node.
func pointingAt(r *rig.Rig, node string) (n int) {
	state, addresses := r.Cloud.State(), r.Node(node).InternalIPs
	var targets []netip.Addr
	for _, member := range state.Members {
		targets = append(targets, member.Address)
	}
	for _, rule := range state.DNATRules {
		targets = append(targets, rule.Target)
	}
	return len(slices.DeleteFunc(targets, func(target netip.Addr) bool { return !slices.Contains(addresses, target) }))
}

// requireNodeFollowed deletes a Node, and checks that nothing leads to it soon after.
func requireNodeFollowed(f *fixture, r *rig.Rig, node string) {
	f.t.Helper()
	require.NotZero(f.t, pointingAt(r, node))
	require.NoError(f.t, f.client.CoreV1().Nodes().Delete(f.t.Context(), node, metav1.DeleteOptions{}))
	f.pass(followTime)
	require.Zero(f.t, pointingAt(r, node), "members and rules that lead to %s", node)
}

// createRichService makes a Service that has an EIP, an IP group, a certificate and security group rules.
func createRichService(f *fixture, name string) {
	c := traffic.NewCertificate(f.t, "shop.example")
	_, err := f.client.CoreV1().Secrets(namespace).Create(f.t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key},
	}, metav1.CreateOptions{})
	require.NoError(f.t, err)
	const eip = `{"ip_type":"5_bgp","bandwidth_size":5,"share_type":"PER","charge_mode":"traffic"}`
	s := f.Service(name, "hawser.io/tls-secret", name, "elb.eip-auto-create-option", eip, "hawser.io/manage-security-group", "true")
	s.Spec.LoadBalancerSourceRanges = []string{"198.51.100.0/24"}
	f.create(s)
}

// createForwarded makes Services of class dnat that share a new EIP on a gateway.
func createForwarded(f *fixture, r *rig.Rig, gateway, prefix string, count int) {
	eip, err := r.Cloud.AddEIP(sim.EIPSpec{})
	require.NoError(f.t, err)
	for i := range count {
		s := f.Service(fmt.Sprint(prefix, "-", i), "elb.class", "dnat", "natgateway.id", gateway)
		s.Spec.LoadBalancerIP, s.Spec.Ports[0].Port = eip.Address.String(), int32(8000+i)
		f.create(s)
	}
}

// rulesByNode counts the DNAT rules that lead to each Node of the rig.
func rulesByNode(r *rig.Rig) (counts []int) {
	for _, node := range r.Nodes {
		counts = append(counts, pointingAt(r, node.Name))
	}
	return counts
}

func addNATGateway(t *testing.T, r *rig.Rig) string {
	gateway, err := r.Cloud.AddNATGateway("nat", "")
	require.NoError(t, err)
	return gateway.ID
}

// forwardedNode names the Node that the first DNAT rule leads to.
func forwardedNode(r *rig.Rig) string {
	target := r.Cloud.State().DNATRules[0].Target
	for _, node := range r.Nodes {
		if slices.Contains(node.InternalIPs, target) {
			return node.Name
		}
	}
	return ""
}
