package huawei_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

func TestDedicatedEIPNeedsName(t *testing.T) {
	r := rig.New(t)
	generated := r.Service("generated", "elb.class", "dedicated", newEIP, rig.PublicIP)
	generated.Converge()
	require.Equal(t, "shop_generated", generated.Balancer().EIP.Bandwidth.Name)
	generated.Serves(allNodes...)

	named := r.Service("named", newEIP, `{"ip_type":"5_sbgp","bandwidth_size":"7","charge_mode":"bandwidth","name":"x","bandwidth_name":"mine"}`)
	require.Contains(t, rig.Messages(named.Settle()), "eip-auto-create-option.name=\"x\": unknown field, ignored")
	eip := named.Balancer().EIP
	require.Equal(t, []any{"5_sbgp", "mine", 7, "bandwidth"}, []any{eip.Type, eip.Bandwidth.Name, eip.Bandwidth.Size, eip.Bandwidth.ChargeMode})
}

func TestEmptyBandwidthID(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", "elb.class", "shared", newEIP, `{"ip_type":"5_bgp","bandwidth_size":5,"share_type":"PER","share_id":""}`)
	s.Converge()
	require.NotContains(t, r.Cloud.Writes()[0].Body, `""`)
	require.Equal(t, s.Balancer().EIP.Address, s.Address())
	s.Serves(allNodes...)
}

func TestAnEIPCanJoinASharedBandwidth(t *testing.T) {
	r := rig.New(t)
	bandwidth, err := r.Cloud.AddSharedBandwidth("company", 100)
	require.NoError(t, err)
	s := r.Service("web", newEIP, `{"share_type":"WHOLE","share_id":"`+bandwidth.ID+`"}`)
	s.Converge()
	require.Equal(t, bandwidth.ID, s.Balancer().EIP.BandwidthID)
}

func TestOwnAddressReleased(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		eip := addEIP(r)
		s := r.Service("web", "elb.eip-id", eip.ID, newEIP, rig.PublicIP)
		s.Converge()
		require.Equal(t, eip.Address, s.Address())
		s.Serves(allNodes...)
		s.Delete()
		left := r.Cloud.State().EIPs
		require.Len(t, left, 1)
		require.Equal(t, []string{eip.ID, "", ""}, []string{left[0].ID, left[0].PortID, left[0].Alias})
	})
}

func TestKeepEIPTakesTheMarkOff(t *testing.T) {
	for _, value := range []string{"true", "ture"} {
		bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
			s := r.Service("web", newEIP, rig.PublicIP)
			s.Converge()
			s.Annotate("elb.keep-eip", value).Delete()
			left := r.Cloud.State().EIPs
			require.Len(t, left, 1)
			require.Equal(t, []string{s.Address().String(), ""}, []string{left[0].Address.String(), left[0].PortID})
			require.Equal(t, keptName, left[0].Alias)
			r.Kept = 1
		})
	}
}

func TestAPrivateServiceCanBecomePublicButNotGoBack(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web")
		s.Converge()
		id := s.Balancer().ID
		s.Annotate(newEIP, rig.PublicIP).Converge()
		require.Equal(t, id, s.Balancer().ID)
		public := s.Balancer().EIP.Address
		require.Equal(t, public, s.Address())

		r.Writes()
		require.Contains(t, rig.Messages(s.Unannotate(newEIP).Settle()), "ImmutableSetting: no setting asks for a public address")
		require.Contains(t, rig.Messages(s.Annotate("elb.eip-id", addEIP(r).ID).Settle()), "would displace the working address")
		require.Empty(t, r.Writes())
		require.Equal(t, public, s.Address())
	})
}

func TestAFailingEIPHoldsUpNoMember(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web")
	s.Converge()
	remove := r.Cloud.Inject(sim.Fault{Operation: "CreatePublicip", Status: http.StatusConflict, Code: "VPC.0521"})
	r.AddNode(sim.ServerSpec{Name: "node-4"})
	_, err := s.Annotate(newEIP, rig.PublicIP).Sync()
	require.ErrorContains(t, err, "higher quota")
	s.Serves("node-1", "node-2", "node-3", "node-4")
	remove()
	s.Converge()
}

func TestAnEIPInUseIsNotTaken(t *testing.T) {
	r := rig.New(t)
	holder := r.Service("holder", newEIP, rig.PublicIP)
	holder.Converge()
	r.Writes()
	for value, want := range map[string]string{holder.Balancer().EIP.ID: "belongs to the Service shop/holder", "no-such-id": "there is no such EIP"} {
		require.Contains(t, rig.Messages(r.Service("other", "elb.eip-id", value).Settle()), want)
	}
	require.Empty(t, r.Writes())
}

func TestPinningTheAllocatedAddressKeepsIt(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", newEIP, rig.PublicIP)
	s.Converge()
	s.Unannotate(newEIP).Annotate("elb.eip-id", s.Balancer().EIP.ID).Converge()
	s.Delete()
	r.Kept = 1
}

func TestALostEIPIsFoundAlthoughTheServiceStoppedAskingForIt(t *testing.T) {
	r := rig.New(t)
	r.Timing.Settle = 600 * time.Millisecond
	r.Restart()
	s := r.Service("web")
	s.Converge()
	r.Cloud.SetListLag(300 * time.Millisecond)
	r.Cloud.Inject(sim.Fault{Operation: "CreatePublicip", LoseReply: true, Times: 1})
	_, err := s.Annotate(newEIP, rig.PublicIP).Sync()
	require.Error(t, err)
	s.Unannotate(newEIP).Settle()
	s.Delete()
	require.Empty(t, r.Cloud.Leftovers())
}
