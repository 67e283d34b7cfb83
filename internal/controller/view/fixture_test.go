package view

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/test/fakecluster"
)

const gatePrefix = "lb/"

var web = types.NamespacedName{Namespace: "shop", Name: "web"}

// classless is a provider that serves the Services without a class.
type classless struct{ cloud.Balancers }

func (classless) Handles(s *corev1.Service, _ *setting.Defaults) bool {
	return s.Spec.LoadBalancerClass == nil
}

func (classless) Secrets(*corev1.Service) []string { return nil }

// cluster runs a View in virtual time.
type cluster struct {
	t       *testing.T
	client  *fakecluster.Cluster
	options Options
	// view is nil until Start has returned.
	view atomic.Pointer[View]
	// resyncs counts the calls of Handlers.All.
	resyncs atomic.Int32
}

func inCluster(t *testing.T, name string, test func(*testing.T, *cluster)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c := &cluster{t: t, client: fakecluster.New(t)}
			c.options = Options{
				Client: c.client, Balancers: classless{}, ClusterID: "cluster", Traits: cloud.Traits{GatePrefix: gatePrefix},
				Recorder: c.client.Events, Health: &Health{}, Lease: types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "leader"},
			}
			test(t, c)
		})
	})
}

func (c *cluster) start() {
	ctx, o := c.t.Context(), c.options
	source := defaults.Source{Table: &setting.Table{}, ConfigMaps: []types.NamespacedName{{Namespace: metav1.NamespaceSystem, Name: "config"}}}
	var err error
	o.Defaults, err = defaults.Watch(ctx, c.client, source, &record.FakeRecorder{})
	require.NoError(c.t, err)
	o.Nodes = node.NewInformer(c.client)
	go o.Nodes.RunWithContext(ctx)
	go func() {
		ignore := func(types.NamespacedName) {}
		v, err := Start(ctx, o, Handlers{Service: ignore, Input: ignore, Certificate: ignore, All: func() { c.resyncs.Add(1) }})
		assert.True(c.t, err == nil || ctx.Err() != nil, err)
		c.view.Store(v)
	}()
	fakecluster.Advance(5 * time.Second)
}

// forbid answers 403 to the verbs on a resource, until the result is called.
func (c *cluster) forbid(resource, verbs string) (allow func()) {
	lift := c.client.Forbid(resource, func(a clienttesting.Action) bool { return strings.Contains(verbs, a.GetVerb()) })
	return func() {
		lift()
		fakecluster.Advance(2 * time.Minute)
	}
}

// events returns the type, reason and kind of object of each event since the last call. All must contain the text.
func (c *cluster) events(text string) (events []string) {
	c.t.Helper()
	for _, e := range c.client.Events.Take() {
		require.Contains(c.t, e.String(), text)
		events = append(events, fmt.Sprint(e.Type, " ", e.Reason, " on ", e.Kind))
	}
	return events
}
