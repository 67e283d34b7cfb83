package node

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/test/fakecluster"
)

func day(n int) metav1.Time { return metav1.Date(2026, time.March, 1+n, 0, 0, 0, 0, time.UTC) }

func nodeOn(server, systemUUID string, created int) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "on-" + server, CreationTimestamp: day(created)}}
	node.Spec.ProviderID, node.Status.NodeInfo.SystemUUID = "test://"+server, systemUUID
	return node
}

func clusterOf(nodes ...*corev1.Node) corelisters.NodeLister {
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for _, node := range nodes {
		_ = store.Add(node)
	}
	return corelisters.NewNodeLister(store)
}

func TestAMissingServerCountsOnlyInAProjectThatHoldsAnotherNodesServer(t *testing.T) {
	for name, c := range map[string]struct {
		other   *corev1.Node
		deleted bool
	}{
		"the only Node":                       {nodeOn("missing", "missing", 1), false},
		"every server is missing":             {nodeOn("elsewhere", "elsewhere", 0), false},
		"an older Node":                       {nodeOn("id", "", 0), true},
		"a Node of the same age":              {nodeOn("id", "", 1), true},
		"a younger Node that is that machine": {nodeOn("id", "ID", 2), true},
		"a younger Node matched by its name":  {nodeOn("id", "another", 2), false},
		"the same name without a providerID":  {&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			missing, recorder := nodeOn("missing", "missing", 1), &fakecluster.Recorder{}
			n := New(inventory.New(oneServer{}), clusterOf(missing, c.other), nil, recorder)
			exists, err := n.InstanceExists(t.Context(), missing)
			assert.Equal(t, c.deleted, !exists)
			if c.deleted {
				require.NoError(t, err)
				return
			}
			require.ErrorIs(t, err, errUnproven)
			assert.Regexp(t, "^Warning ProjectUnconfirmed .*project-id.*kubectl delete node", recorder.TakeTexts()[0])
		})
	}
}

// deletedAt is a cloud whose only server is deleted at a set time.
type deletedAt struct {
	oneServer
	end time.Time
}

func (c deletedAt) List(ctx context.Context) ([]*cloud.Server, error) {
	if time.Now().After(c.end) {
		return nil, nil
	}
	return c.oneServer.List(ctx)
}

func TestTheOnlyNodeGoesIfItsServerWasSeenBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := nodeOn("id", "", 0)
		n := New(inventory.New(deletedAt{end: time.Now()}), clusterOf(node), fakecluster.New(t, node), &fakecluster.Recorder{})
		_, err := n.InstanceMetadata(t.Context(), node)
		require.NoError(t, err)
		time.Sleep(time.Minute)
		exists, err := n.InstanceExists(t.Context(), node)
		require.NoError(t, err)
		assert.False(t, exists)
	})
}
