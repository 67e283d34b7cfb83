package huawei_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/provider/huawei"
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

func TestTheDoctorFindsAWrongSubnetInTheAddressFilter(t *testing.T) {
	r := rig.New(t)
	r.Configure("[Nodes]", "internal-ip-subnets="+r.Cloud.DefaultVPC().ID)
	checks, _ := huawei.NewDiagnoser(r.API, r.Config, r.Balancers.(*huawei.Balancers)).Account(t.Context())
	require.Contains(t, fmt.Sprint(checks), "correct or remove [Nodes] internal-ip-subnets")
}
