package oci_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// shareList gives the balancers' subnet the nodes' list, in which nothing admits the internet.
func shareList(r *rig.OCI) {
	list := r.Cloud.State().SecurityList("nodes").ID
	r.Console(http.MethodPut, "iaas", "/securityLists/"+list, `{"ingressSecurityRules":[]}`)
	require.NoError(r.T, r.Cloud.SetSecurityLists(r.Cloud.BalancerSubnet().ID, list))
}

func clientRulesInSharedList(r *rig.OCI) []string {
	ingress, _ := rulesIn(r, "nodes")
	return slices.DeleteFunc(ingress, func(rule string) bool { return !strings.HasSuffix(rule, "/0") })
}

func TestListOpensServers(t *testing.T) {
	t.Run("a new Service gets a group", func(t *testing.T) {
		r := rig.NewOCI(t)
		shareList(r)
		s := r.Service("git").AddPort(corev1.ProtocolTCP, 22)
		s.Converge()
		require.Empty(t, clientRulesInSharedList(r))
		r.InternetClient().Reaches(traffic.HTTP, s.At(22), allNodes...)

		// The annotation is also the way back to the list.
		s.Spec.Ports = s.Spec.Ports[:1]
		s.Annotate(modeKey, "SL-All").Converge()
		require.Empty(t, r.Cloud.State().SecurityGroups)
		s.Serves(allNodes...)
		require.Contains(t, rig.Messages(s.AddPort(corev1.ProtocolTCP, 22).Settle()), "port TCP:22 is not opened")
	})
	for _, denied := range []string{"CreateNetworkSecurityGroup", "ListNetworkSecurityGroups"} {
		t.Run("without the right to "+denied, func(t *testing.T) {
			r := rig.NewOCI(t)
			shareList(r)
			r.Cloud.Deny(denied)
			other := r.Service("other")
			other.Unsettled = true
			s := r.Service("git").AddPort(corev1.ProtocolTCP, 22).AddPort(corev1.ProtocolTCP, other.Spec.Ports[0].NodePort)
			messages := rig.Messages(s.Settle())
			require.Contains(t, messages, "port TCP:22 is not opened")
			require.Contains(t, messages, "a node port of the Service shop/other")
			require.Equal(t, []string{"6 80 0.0.0.0/0"}, clientRulesInSharedList(r))
			s.Spec.Ports = s.Spec.Ports[:1]
			require.Contains(t, rig.Messages(s.Settle()), "every instance")
			requireReady(t, s)
			s.Serves(allNodes...)
		})
	}
	t.Run("what serves from the list stays", func(t *testing.T) {
		r := rig.NewOCI(t)
		r.Console(http.MethodPut, "iaas", "/securityLists/"+r.Cloud.State().SecurityList("balancers").ID, `{"ingressSecurityRules":[]}`)
		s := r.Service("git").AddPort(corev1.ProtocolTCP, 22)
		s.Converge()
		_, err := r.Cloud.AddInstance(sim.InstanceSpec{Name: "bastion", VNICSpec: sim.VNICSpec{SubnetID: r.Cloud.BalancerSubnet().ID}})
		require.NoError(t, err)
		r.Restart()
		r.Writes()
		require.Contains(t, rig.Messages(s.Settle()), "every instance")
		require.Empty(t, r.Writes())
		requireReady(t, s)
	})
}
