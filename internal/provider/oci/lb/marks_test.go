package lb

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// These texts are on users' balancers and Services. A release that cannot read them loses what it made.
func TestStoredNamesAreGivenAndRecognised(t *testing.T) {
	const (
		uid         = "0f8fad5b-d9cb-469f-a165-70867728950e"
		listener    = "hawser-v1_" + uid + "_6754af9632a2_TCP-443-IPv6"
		set         = "hawser-v1_c812e1edb644_443_v6"
		certificate = "hawser-v1_" + uid + "_6754af9632a2_2a102e44f30edc85"
		placement   = "nlb in ocid1.compartment.oc1..a"
	)
	owner := cloud.Owner{Cluster: "prod", UID: uid, Namespace: "shop", Name: "web"}
	shared, port, at := naming{owner: owner, onExistingLB: true}, spec.Port{Transport: spec.TCP, Listener: spec.TCP}, slot{443, true}
	require.Equal(t, []string{listener, set, certificate},
		[]string{shared.listenerName(port, at, false), shared.setName(port, at, false), shared.certificateName(api.Certificate{Chain: "chain", CA: "ca"})})

	var b api.Balancer
	b.Tags = api.Tags{"hawser-v1": "hawser/v1 cluster=prod uid=" + uid + " service=shop/web"}
	b.Listeners, b.Sets = map[string]api.Listener{listener: {}, "ssh": {}}, map[string]api.BackendSet{set: {}, "ssh": {}}
	b.Certificates = map[string]api.Certificate{certificate: {}, "shop": {}}
	marked, _ := ownerOf(b)
	require.Equal(t, owner, marked)
	require.Equal(t, children{[]string{listener}, []string{set}, []string{certificate}}, childrenOf(b, shared))
	require.Len(t, resourcesOf(b, "prod"), 2)
	require.Empty(t, resourcesOf(b, "staging"))

	placed, _ := parsePlacement(placement)
	require.Equal(t, scope{api.NLB, "ocid1.compartment.oc1..a"}, placed)
	require.Equal(t, placement, placed.String())
}

func TestTheNamesForAPortsSecondProtocolFitAndAreRecognised(t *testing.T) {
	owner := cloud.Owner{Cluster: "prod", UID: "0f8fad5b-d9cb-469f-a165-70867728950e"}
	port, at := spec.Port{Transport: spec.UDP, Listener: spec.UDP}, slot{65535, true}
	for n, set := range map[naming]string{{owner: owner}: "UDP-65535-2-IPv6", {owner: owner, onExistingLB: true}: "hawser-v1_c812e1edb644_65535b_v6"} {
		require.Equal(t, set, n.setName(port, at, true))
		require.LessOrEqual(t, len(set), 32)
		ofSet, _ := n.setSlot(set)
		ofListener, _ := n.listenerSlot(n.listenerName(port, at, true))
		require.Equal(t, []slot{at, at}, []slot{ofSet, ofListener})
	}
}
