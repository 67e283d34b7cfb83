package defaults

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"

	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/test/fakecluster"
)

const (
	system, legacy = metav1.NamespaceSystem, "legacy"
	configMapName  = "config"
	both           = `{"keep": true, "algorithm": "hash"}`
)

var table = func() *setting.Table {
	t := &setting.Table{}
	setting.Declare(t, setting.Bool, setting.Info{Field: "option.keep", Default: "false", Protective: true})
	setting.Declare(t, setting.Enum("hash", "turns"), setting.Info{Field: "option.algorithm"})
	return t
}()

// cluster runs a Watcher as the controller does, in virtual time.
type cluster struct {
	*Watcher
	t      *testing.T
	client *fakecluster.Cluster
	stop   context.CancelFunc
}

func inCluster(t *testing.T, name string, test func(*testing.T, *cluster)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			test(t, &cluster{t: t, client: fakecluster.New(t), stop: func() {}})
		})
	})
}

// start ends the last Watcher, if any. namespace is the value of --config-namespace.
func (c *cluster) start(namespace string) {
	c.stop()
	synctest.Wait()
	ctx, cancel := context.WithCancel(c.t.Context())
	watcher, err := Watch(ctx, c.client, Source{
		Table: table, Namespace: namespace, Lease: types.NamespacedName{Namespace: system, Name: "lease"},
		ConfigMaps: []types.NamespacedName{{Namespace: legacy, Name: configMapName}, {Namespace: system, Name: configMapName}},
	}, c.client.Events)
	require.NoError(c.t, err)
	watcher.Persist(ctx)
	c.Watcher, c.stop = watcher, cancel
}

func (c *cluster) settle() { fakecluster.Advance(2 * time.Minute) }

func (c *cluster) write(m *corev1.ConfigMap) {
	m.Name, m.ResourceVersion = configMapName, time.Now().String()
	configMaps := c.client.CoreV1().ConfigMaps(m.Namespace)
	_, err := configMaps.Update(c.t.Context(), m, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(c.t.Context(), m, metav1.CreateOptions{})
	}
	require.NoError(c.t, err)
	c.settle()
}

func (c *cluster) put(namespace, document string) {
	c.write(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Data: map[string]string{"option": document}})
}

func (c *cluster) putPlaceholder() {
	c.write(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: system, Annotations: map[string]string{PlaceholderKey: "true"}}})
}

func (c *cluster) remove(namespace string) {
	require.NoError(c.t, c.client.CoreV1().ConfigMaps(namespace).Delete(c.t.Context(), configMapName, metav1.DeleteOptions{}))
	c.settle()
}

// forbid answers 403 to every request for a resource in a namespace, until the result is called.
func (c *cluster) forbid(resource, namespace string) (allow func()) {
	lift := c.client.Forbid(resource, func(a clienttesting.Action) bool { return a.GetNamespace() == namespace })
	return func() {
		lift()
		c.settle()
	}
}

func (c *cluster) requireInForce(want string) {
	c.t.Helper()
	defaults, why := c.Current()
	require.NotNil(c.t, defaults, why)
	var values []string
	for _, e := range defaults.Effective() {
		values = append(values, strings.TrimPrefix(e.Key, "option.")+"="+e.Value)
	}
	require.Equal(c.t, want, strings.Join(values, " "))
}

func (c *cluster) requireUnknown(reason string) {
	c.t.Helper()
	defaults, why := c.Current()
	require.Nil(c.t, defaults)
	require.Contains(c.t, why, reason)
}

func TestDefaultsForbidden(t *testing.T) {
	for _, namespace := range []string{system, legacy} {
		inCluster(t, "the ConfigMap in "+namespace+" is unknown until it can be read", func(t *testing.T, c *cluster) {
			c.put(namespace, both)
			allow := c.forbid("configmaps", namespace)
			c.start("")
			c.requireUnknown("may not list configmaps")
			require.Error(t, c.Err())
			var notified atomic.Pointer[setting.Defaults]
			c.OnChange(notified.Store)
			c.settle()
			require.Len(t, c.client.Events.TakeTexts(), 1)

			allow()
			c.requireInForce("algorithm=hash keep=true")
			require.NoError(t, c.Err())
			require.NotNil(t, notified.Load())
		})
	}
	inCluster(t, "a role needs no right in the namespace that does not count", func(t *testing.T, c *cluster) {
		c.forbid("configmaps", legacy)
		c.start(system)
		c.requireInForce("")
		require.NoError(t, c.Err())
		require.Empty(t, c.Warning())
	})
	inCluster(t, "kept values are unknown until the Lease can be read", func(_ *testing.T, c *cluster) {
		c.put(system, both)
		c.start(system)
		c.remove(system)
		allow := c.forbid("leases", system)
		c.start(system)
		c.requireUnknown("Lease kube-system/lease")
		allow()
		c.requireInForce("keep=true")
	})
}

func TestDefaultsDeleted(t *testing.T) {
	for name, lose := range map[string]func(*cluster){
		"deleted":                             func(c *cluster) { c.remove(system) },
		"deleted during a downtime":           func(c *cluster) { c.stop(); c.remove(system); c.start("") },
		"replaced by the chart's placeholder": (*cluster).putPlaceholder,
	} {
		inCluster(t, name, func(t *testing.T, c *cluster) {
			c.put(system, both)
			c.start("")
			lose(c)
			c.requireInForce("keep=true")
			require.Contains(t, c.Warning(), `option.keep="true"`)
			require.Contains(t, c.client.Events.TakeTexts(), "Warning InvalidDefaults "+c.Warning())
			c.start("")
			c.requireInForce("keep=true")

			c.write(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: system}})
			c.requireInForce("")
			c.remove(system)
			c.start("")
			c.requireInForce("")
			require.Empty(t, c.Warning())
		})
	}
	inCluster(t, "nothing protective is lost", func(t *testing.T, c *cluster) {
		c.put(system, `{"keep": false, "algorithm": "hash"}`)
		c.start("")
		c.remove(system)
		c.requireInForce("")
		require.Empty(t, c.client.Events.TakeTexts())
	})
	inCluster(t, "a broken ConfigMap does not overwrite the record", func(_ *testing.T, c *cluster) {
		c.put(system, both)
		c.start("")
		c.put(system, "{")
		c.requireInForce("algorithm=hash keep=true")
		c.start("")
		c.requireUnknown("invalid JSON")
		c.remove(system)
		c.requireInForce("keep=true")
	})
	inCluster(t, "a record that could not be written is written later", func(t *testing.T, c *cluster) {
		c.start("")
		allow := c.forbid("leases", system)
		c.put(system, both)
		require.Contains(t, c.Warning(), "Lease kube-system/lease")
		allow()
		require.Empty(t, c.Warning())
		c.stop()
		c.remove(system)
		c.start("")
		c.requireInForce("keep=true")
	})
}

func TestNamespaceTakesPolicy(t *testing.T) {
	const tenants = `{"algorithm": "turns"}`
	for _, flag := range []string{system, ""} {
		inCluster(t, "a second ConfigMap only warns, with the flag at "+flag, func(t *testing.T, c *cluster) {
			c.put(system, both)
			c.start(flag)
			c.put(legacy, tenants)
			c.requireInForce("algorithm=hash keep=true")
			require.Contains(t, c.Warning(), "legacy/config has no effect")
			c.start(flag)
			c.requireInForce("algorithm=hash keep=true")
		})
		inCluster(t, "one in the other place alone waits for a choice, with the flag at "+flag, func(_ *testing.T, c *cluster) {
			c.start(flag)
			c.put(legacy, tenants)
			c.requireUnknown("--config-namespace=legacy")
			c.start(flag)
			c.requireUnknown("--config-namespace=legacy")
			c.start(legacy)
			c.requireInForce("algorithm=turns")
		})
	}
	inCluster(t, "a swap of the image keeps the previous controller's ConfigMap", func(t *testing.T, c *cluster) {
		c.put(system, tenants)
		c.put(legacy, both)
		c.start("")
		c.requireInForce("algorithm=hash keep=true")
		require.Contains(t, c.Warning(), "kube-system/config has no effect")
		c.remove(legacy)
		c.requireUnknown("--config-namespace=kube-system")
		c.put(legacy, both)
		c.requireInForce("algorithm=hash keep=true")
	})
	inCluster(t, "the chart's placeholder does not displace a ConfigMap that was there first", func(_ *testing.T, c *cluster) {
		c.put(legacy, both)
		c.putPlaceholder()
		allow := c.forbid("configmaps", legacy)
		c.start(system)
		c.requireUnknown("may not list")
		allow()
		c.requireUnknown("--config-namespace=legacy")
		c.start(system)
		c.requireUnknown("--config-namespace=legacy")
	})
	inCluster(t, "the chart's placeholder holds against a later one", func(t *testing.T, c *cluster) {
		c.putPlaceholder()
		c.start(system)
		c.put(legacy, tenants)
		c.requireInForce("")
		require.Contains(t, c.Warning(), "legacy/config has no effect")
	})
}
