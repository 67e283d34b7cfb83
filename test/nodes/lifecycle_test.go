package nodes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/nodes"
)

func TestANodeFollowsItsServer(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.start()
		f.addNode("a")
		b := f.addNode("b")
		f.pass(time.Minute)
		require.False(t, cloud.Uninitialized(f.node("b")))
		require.Contains(t, f.node("b").Spec.ProviderID, b.id)
		require.Len(t, f.events("b", "Synced"), 1)

		f.powerOff(b)
		f.pass(time.Minute)
		require.True(t, hasTaint(f.node("b"), cloudproviderapi.TaintNodeShutdown))
		f.start()
		f.powerOn(b)
		f.pass(time.Minute)
		require.Empty(t, f.node("b").Spec.Taints)

		f.destroy(b, notFound)
		f.pass(2 * time.Minute)
		require.Nil(t, f.node("b"))
	})
}

func TestTheRouteAndTheGroupComeAndGoWithTheNode(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.start()
		a := f.addNode("a")
		f.pass(time.Minute)
		require.Equal(t, map[string]string{f.node("a").Spec.PodCIDR: a.id}, h.nextHops())
		require.True(t, h.hasGroup(a))

		f.deleteNode("a")
		f.pass(time.Minute)
		require.Empty(t, h.nextHops())
		require.False(t, h.hasGroup(a))
	})
}

func TestANodeThatOutlivesItsHiddenServerIsKept(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.start()
		f.addNode("a")
		b := f.addNode("b")
		f.pass(time.Minute)
		show := f.platform.hideServer(b.id)
		f.pass(2 * time.Minute)
		f.silence(b)
		f.pass(2 * time.Minute)
		require.NotEmpty(t, f.events("b", nodes.ReasonServerHidden))
		require.Contains(t, f.node("b").Annotations, nodes.MissingAnnotation)

		show()
		f.pass(2 * time.Minute)
		require.NotContains(t, f.node("b").Annotations, nodes.MissingAnnotation)
	})
}
