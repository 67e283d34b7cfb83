package node

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/test/fakecluster"
)

// oneServer is a cloud with the server "worker", or one that fails.
type oneServer struct{ err error }

func (c oneServer) List(context.Context) ([]*cloud.Server, error) {
	return []*cloud.Server{{ID: "id", Name: "worker", NICs: twoNICs.NICs}}, c.err
}

func (c oneServer) Get(_ context.Context, id string) (*cloud.Server, error) {
	return &cloud.Server{ID: id, Power: cloud.Gone}, c.err
}

func (oneServer) ServerID(providerID string) (string, bool) {
	return strings.CutPrefix(providerID, "test://")
}
func (oneServer) ProviderID(id string) string { return "test://" + id }

func setUp(t *testing.T, name, providerID string, err error) (*Nodes, *corev1.Node, *fakecluster.Recorder) {
	node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: providerID}}
	node.Name, node.CreationTimestamp = name, day(1)
	cluster := fakecluster.New(t, node)
	return New(inventory.New(oneServer{err}), clusterOf(nodeOn("id", "", 0)), cluster, cluster.Events), node, cluster.Events
}

func TestOnlyAConfirmedDeletionMeansNo(t *testing.T) {
	down := errors.New("down")
	for name, c := range map[string]struct {
		providerID string
		err        error
		exists     bool
	}{
		"running":            {"test://id", nil, true},
		"deleted":            {"test://deleted", nil, false},
		"cloud fails":        {"test://deleted", down, true},
		"foreign providerID": {"k3s://deleted", nil, true},
		"no providerID":      {"", nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			n, node, _ := setUp(t, "other", c.providerID, c.err)
			exists, err := n.InstanceExists(t.Context(), node)
			assert.ErrorIs(t, err, c.err)
			assert.Equal(t, c.exists, exists)
		})
	}
}

func TestRetriesOfAnUnmatchedNodeYieldOneEvent(t *testing.T) {
	n, node, recorder := setUp(t, "other", "", nil)
	node.Spec.Taints = []corev1.Taint{{Key: cloudproviderapi.TaintExternalCloudProvider}}
	for range 5 {
		_, err := n.InstanceMetadata(t.Context(), node)
		require.ErrorIs(t, err, inventory.ErrNoServer)
	}
	events := recorder.TakeTexts()
	require.Len(t, events, 1)
	assert.Contains(t, events[0], `Warning ServerNotFound The Node stays uninitialized: no server matches the Node: tried name "other"`)
}

func TestAddressesOfANodeThatTheKubeletManagesAreLeftAlone(t *testing.T) {
	n, node, _ := setUp(t, "worker", "", nil)
	metadata, err := n.InstanceMetadata(t.Context(), node)
	require.NoError(t, err)
	assert.Empty(t, metadata.NodeAddresses)
}

func TestNetworksApplyLiveAndAForeignProviderIDStays(t *testing.T) {
	n, node, _ := setUp(t, "worker", "k3s://worker", nil)
	node.Status.Addresses = parse("I=10.0.1.9 I=2001:db8::9 I=10.0.2.9 E=203.0.113.9")
	metadata, err := n.InstanceMetadata(t.Context(), node)
	require.NoError(t, err)
	assert.Empty(t, metadata.NodeAddresses, "a settled Node is not patched")

	n.SetNetworks(nil, []string{"b"})
	metadata, err = n.InstanceMetadata(t.Context(), node)
	require.NoError(t, err)
	assert.Equal(t, parse("I=10.0.2.9 E=203.0.113.9"), metadata.NodeAddresses)
	assert.Equal(t, "k3s://worker", metadata.ProviderID)
}

func TestOutageLeavesAddressesAlone(t *testing.T) {
	n, node, _ := setUp(t, "worker", "test://id", errors.New("down"))
	metadata, err := n.InstanceMetadata(t.Context(), node)
	require.NoError(t, err)
	assert.Empty(t, metadata.NodeAddresses)
}

func TestAddressesStayWhileTheNetworksAreUnknown(t *testing.T) {
	n, node, _ := setUp(t, "worker", "test://id", nil)
	n.HoldAddresses()
	metadata, err := n.InstanceMetadata(t.Context(), node)
	require.NoError(t, err)
	require.Empty(t, metadata.NodeAddresses)

	n.SetNetworks(nil, nil)
	metadata, err = n.InstanceMetadata(t.Context(), node)
	require.NoError(t, err)
	require.NotEmpty(t, metadata.NodeAddresses)
}
