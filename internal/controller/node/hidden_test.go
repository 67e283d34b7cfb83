package node

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/test/fakecluster"
)

// unlisted is oneServer with another server, which only a read by id can find.
type unlisted struct {
	oneServer
	get func(ctx context.Context, id string) *cloud.Server
}

func (c *unlisted) Get(ctx context.Context, id string) (*cloud.Server, error) {
	return c.get(ctx, id), ctx.Err()
}

// scenario is one Node, its kubelet and its server. Every question goes to a Hawser that has just started.
type scenario struct {
	t      *testing.T
	client *fakecluster.Cluster
	server cloud.Server
}

func newScenario(t *testing.T) *scenario {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: "on-apart"}}
	s := &scenario{t: t, client: fakecluster.New(t, nodeOn("apart", "", 1), lease)}
	s.report(corev1.ConditionTrue)
	return s
}

func (s *scenario) node() *corev1.Node {
	node, err := s.client.CoreV1().Nodes().Get(s.t.Context(), "on-apart", metav1.GetOptions{})
	require.NoError(s.t, err)
	return node
}

func (s *scenario) setReady(status corev1.ConditionStatus, heartbeat metav1.Time) {
	node := s.node()
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastHeartbeatTime: heartbeat}}
	_, err := s.client.CoreV1().Nodes().UpdateStatus(s.t.Context(), node, metav1.UpdateOptions{})
	require.NoError(s.t, err)
}

// report is a heartbeat of a kubelet whose clock is an hour ahead.
func (s *scenario) report(status corev1.ConditionStatus) {
	time.Sleep(10 * time.Second)
	now := time.Now().Add(time.Hour)
	s.setReady(status, metav1.NewTime(now))
	_, err := s.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Update(s.t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "on-apart"}, Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: now}},
	}, metav1.UpdateOptions{})
	require.NoError(s.t, err)
}

// fallSilent does what kube-controller-manager does once the heartbeats have ended.
func (s *scenario) fallSilent() {
	time.Sleep(50 * time.Second)
	s.setReady(corev1.ConditionUnknown, s.node().Status.Conditions[0].LastHeartbeatTime)
}

func (s *scenario) hide()      { s.server = cloud.Server{Power: cloud.Gone, MayBeHidden: true} }
func (s *scenario) show()      { s.server = cloud.Server{} }
func (s *scenario) terminate() { s.server = cloud.Server{Power: cloud.Gone} }

func (s *scenario) hawser() *Nodes {
	servers := &unlisted{get: func(_ context.Context, id string) *cloud.Server {
		server := s.server
		server.ID = id
		return &server
	}}
	return New(inventory.New(servers), clusterOf(nodeOn("id", "", 0)), s.client, s.client.Events)
}

func (s *scenario) refresh() {
	_, err := s.hawser().InstanceMetadata(s.t.Context(), s.node())
	require.NoError(s.t, err)
}

func (s *scenario) deleted() bool {
	exists, _ := s.hawser().InstanceExists(s.t.Context(), s.node())
	return !exists
}

func (s *scenario) requireKeptWithWarning() {
	require.False(s.t, s.deleted())
	events := s.client.Events.TakeTexts()
	require.NotEmpty(s.t, events)
	require.Regexp(s.t, "^Warning ServerHidden The Node is kept.*credentials.*kubectl delete node on-apart", events[len(events)-1])
}

var scenarios = map[string]func(*scenario){
	"it reports after its server went missing": func(s *scenario) {
		s.hide()
		s.refresh()
		s.report(corev1.ConditionTrue)
		s.refresh()
		s.fallSilent()
		s.requireKeptWithWarning()
	},
	"it is not Ready but reports when Hawser first looks": func(s *scenario) {
		s.hide()
		s.report(corev1.ConditionFalse)
		require.False(s.t, s.deleted())
		s.report(corev1.ConditionFalse)
		s.requireKeptWithWarning()
		s.fallSilent()
		s.requireKeptWithWarning()
	},
	"its server is deleted while it still counts as Ready": func(s *scenario) {
		s.hide()
		s.refresh()
		s.fallSilent()
		require.True(s.t, s.deleted())
	},
	"it shuts down gracefully, and its server is deleted": func(s *scenario) {
		s.report(corev1.ConditionFalse)
		s.hide()
		require.False(s.t, s.deleted())
		s.fallSilent()
		require.True(s.t, s.deleted())
	},
	"it reports while its server is being terminated": func(s *scenario) {
		s.terminate()
		s.refresh()
		s.report(corev1.ConditionFalse)
		require.True(s.t, s.deleted())
	},
	"its server shows again, and is deleted later": func(s *scenario) {
		s.hide()
		s.refresh()
		s.report(corev1.ConditionTrue)
		s.show()
		s.refresh()
		require.Empty(s.t, s.node().Annotations)
		s.hide()
		s.fallSilent()
		require.True(s.t, s.deleted())
	},
}

func TestHiddenServerLosesNode(t *testing.T) {
	for name, run := range scenarios {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { run(newScenario(t)) })
		})
		t.Run(name+", without the right to read Leases", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScenario(t)
				s.client.PrependReactor("get", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
					return true, nil, apierrors.NewForbidden(coordinationv1.Resource("leases"), "on-apart", errors.New("no such right"))
				})
				run(s)
			})
		})
	}
}

func TestOneNodeCannotStallOrEndTheController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := New(inventory.New(&unlisted{get: func(_ context.Context, id string) *cloud.Server {
			if id == "hung" {
				<-t.Context().Done()
			}
			return nil
		}}), clusterOf(), nil, &fakecluster.Recorder{})

		// The framework waits for every Node before its next round.
		began := time.Now()
		for range 5 {
			exists, err := n.InstanceExists(t.Context(), nodeOn("hung", "", 1))
			require.Error(t, err)
			assert.True(t, exists)
		}
		assert.LessOrEqual(t, time.Since(began), 11*time.Second)

		// A nil server makes the inventory panic.
		exists, err := n.InstanceExists(t.Context(), nodeOn("odd", "", 1))
		require.ErrorContains(t, err, "internal error")
		assert.True(t, exists)
		_, err = n.InstanceMetadata(t.Context(), nodeOn("odd", "", 1))
		require.ErrorContains(t, err, "internal error")
	})
}
