package huawei_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/test/rig"
)

func TestMembersServeWhateverTheAddressFilterLeaves(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web")
	s.Converge()
	r.Configure("[Nodes]", "internal-ip-families=IPv6")
	for i := range r.Nodes {
		r.Nodes[i].InternalIPs = r.Nodes[i].InternalIPs[1:]
	}
	r.Cloud.ResetCalls()
	s.Converge()
	require.Empty(t, r.Writes())
	s.Serves("node-1", "node-2", "node-3")
}
