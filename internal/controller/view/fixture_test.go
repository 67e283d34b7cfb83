package view

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/internal/setting"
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
	t        *testing.T
	client   *fake.Clientset
	recorder *record.FakeRecorder
	options  Options
	// view is nil until Start has returned.
	view atomic.Pointer[View]
	// resyncs counts the calls of Handlers.All.
	resyncs atomic.Int32
}

func inCluster(t *testing.T, name string, test func(*testing.T, *cluster)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c := &cluster{t: t, client: fake.NewClientset(), recorder: record.NewFakeRecorder(1000)}
			c.recorder.IncludeObject = true
			c.options = Options{
				Client: c.client, Balancers: classless{}, ClusterID: "cluster", Traits: cloud.Traits{GatePrefix: gatePrefix},
				Recorder: c.recorder, Health: &Health{}, Lease: types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "leader"},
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
		v, err := Start(ctx, o, Handlers{Service: ignore, Input: ignore, All: func() { c.resyncs.Add(1) }})
		assert.True(c.t, err == nil || ctx.Err() != nil, err)
		c.view.Store(v)
	}()
	c.pass(5 * time.Second)
}

func (c *cluster) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (c *cluster) add(objects ...runtime.Object) {
	for _, obj := range objects {
		require.NoError(c.t, c.client.Tracker().Add(obj))
	}
	synctest.Wait()
}

func balanced(name string) *corev1.Service {
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: name, UID: types.UID(name)},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
	}
}

// forbid answers 403 to the verbs on a resource, until the result is called.
func (c *cluster) forbid(resource, verbs string) (allow func()) {
	var allowed atomic.Bool
	refusal := apierrors.NewForbidden(corev1.Resource(resource), "", errors.New("no such right"))
	refuses := func(a clienttesting.Action) bool { return !allowed.Load() && strings.Contains(verbs, a.GetVerb()) }
	c.client.PrependReactor("*", resource, func(a clienttesting.Action) (bool, runtime.Object, error) { return refuses(a), nil, refusal })
	c.client.PrependWatchReactor(resource, func(a clienttesting.Action) (bool, watch.Interface, error) { return refuses(a), nil, refusal })
	return func() {
		allowed.Store(true)
		c.pass(2 * time.Minute)
	}
}

// events returns the type, reason and kind of object of each event since the last call. All must contain the text.
func (c *cluster) events(text string) (events []string) {
	c.t.Helper()
	for len(c.recorder.Events) > 0 {
		event := <-c.recorder.Events
		require.Contains(c.t, event, text)
		words := strings.Fields(event)
		_, kind, _ := strings.Cut(event, "{kind=")
		kind, _, _ = strings.Cut(kind, ",")
		events = append(events, fmt.Sprint(words[0], " ", words[1], " on ", kind))
	}
	return events
}
