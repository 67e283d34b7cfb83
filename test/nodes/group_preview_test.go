package nodes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/internal/controller/node/securitygroup"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/test/rig"
)

// groupOptions connects as a command does.
func (h *huawei) groupOptions(f *fixture) securitygroup.Options {
	servers := h.connect()
	return securitygroup.Options{Client: f.client(f.ctx), Servers: servers, Groups: firewall.NewPortGroups(h.API), GroupID: h.groupID}
}

func (h *huawei) previewGroup(f *fixture) *securitygroup.Report {
	store := cache.NewStore(cache.MetaNamespaceKeyFunc)
	for _, node := range f.allNodes() {
		require.NoError(f.t, store.Add(node))
	}
	report, err := securitygroup.Preview(f.ctx, h.groupOptions(f), store)
	require.NoError(f.t, err)
	return report
}

func TestThePreviewShowsWhatTheControllerDoesToGroups(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, a *machine) {
		b, c, launched := f.addNode("b"), f.addNode("c"), h.joinWithGroup(f, "launched")
		f.stop()
		h.setGroups(a, h.Cloud.DefaultSecurityGroupID())
		h.setGroups(c, h.groupID)
		f.retire(b, "b")
		f.retire(c, "c")
		f.retire(launched, "launched")
		h.Cloud.ResetCalls()
		leaseWrites := f.leaseWrites

		report := h.previewGroup(f)
		require.Equal(t, []string{
			"add security group " + h.groupID + " on interface " + h.port(a).ID + " of Node a: [Vpc] security-group-id names it",
			"remove security group " + h.groupID + " on interface " + h.port(b).ID + " of Node b: the Node is gone",
		}, rig.Texts(report.Steps()))
		require.Len(t, report.Problems, 1)
		require.Contains(t, report.Problems[0].Message, "only security group")
		require.Empty(t, h.Writes())
		require.Equal(t, leaseWrites, f.leaseWrites)

		f.start()
		f.pass(5 * time.Second)
		require.ElementsMatch(t, []string{"AddSecurityGroups", "RemoveSecurityGroups"}, h.Writes())
		require.Empty(t, h.previewGroup(f).Changes)

		h.groupID = "0badc0de-0000-4000-8000-000000000000"
		report = h.previewGroup(f)
		require.Empty(t, report.Changes)
		require.True(t, report.Problems[0].Blocking)
		require.Contains(t, report.Problems[0].Message, h.groupID)
	})
}

func TestLeftoverGroupsAreThoseThatHawserAttached(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		launched := h.joinWithGroup(f, "launched")
		f.stop()
		leftovers, err := securitygroup.Leftovers(f.ctx, h.groupOptions(f), nil)
		require.NoError(t, err)
		require.Len(t, leftovers, 1)
		require.Equal(t, m.id, leftovers[0].Server)
		require.NoError(t, leftovers[0].Remove(f.ctx))
		require.False(t, h.hasGroup(m))
		require.True(t, h.hasGroup(launched))

		h.setGroups(m, h.Cloud.DefaultSecurityGroupID(), h.groupID)
		require.NoError(t, leftovers[0].Remove(f.ctx))
		require.True(t, h.hasGroup(m), "this time a person has attached it")
	})
}
