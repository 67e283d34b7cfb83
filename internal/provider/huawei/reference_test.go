package huawei_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func TestAnEIPThatNamesNoPortIsStillInUse(t *testing.T) {
	r := rig.New(t, onOTC)
	eip := addEIP(r)
	holder := r.Service("holder", "elb.eip-id", eip.ID)
	holder.Converge()
	r.Restart()
	refused(r, r.Service("other", "elb.eip-id", eip.ID), "belongs to the Service shop/holder")
	byHand := addEIP(r)
	addBalancer(r, inSubnet(r)+`,"publicip_ids":["`+byHand.ID+`"]`)
	refused(r, r.Service("third", "elb.eip-id", byHand.ID), "is bound to something else")
	holder.Serves(allNodes...)
}

func TestEIPsComeAndGoOnOTC(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web")
		s.Converge()
		s.Annotate(newEIP, rig.PublicIP).Converge()
		own, custom := s.Balancer().EIP.Address, addEIP(r)
		r.Restart()
		s.Annotate("elb.custom-eip-id", custom.ID).Converge()
		require.Equal(t, custom.Address, s.Address())
		s.Serves(allNodes...)
		r.Restart()
		s.Unannotate("elb.custom-eip-id").Converge()
		require.Equal(t, own, s.Address())
		r.Restart()
		s.Delete()
		left := r.Cloud.State().EIPs
		require.Len(t, left, 1)
		require.Equal(t, custom.ID, left[0].ID)
	}, onOTC)
}

func TestAnEIPLeavesAnotherOwnersBalancerOnOTC(t *testing.T) {
	r := rig.New(t, onOTC)
	s := r.Service("web", "elb.id", addBalancer(r, inSubnet(r)), newEIP, rig.PublicIP)
	s.Converge()
	require.Len(t, r.Cloud.State().EIPs, 1)
	r.Restart()
	s.Delete()
	require.Empty(t, r.Cloud.State().EIPs)
}

func TestALayerThatOTCCannotAddLeavesTheOldPortServing(t *testing.T) {
	r := rig.New(t, onOTC)
	s := r.Service("web", "elb.l4-flavor-id", "Small I")
	s.Converge()
	refused(r, s.Annotate("elb.protocol-port", "http:80"), "layers only at creation")
	require.Equal(t, "TCP", s.Listener(80).Protocol)
	s.Unannotate("elb.protocol-port").Converge()
	s.Serves(allNodes...)
}

func TestUDPMembersKeepTheirSubnetOnOTC(t *testing.T) {
	r := rig.New(t, onOTC)
	s := r.Service("web", newEIP, rig.PublicIP, "elb.enable-cross-vpc", "true").AddPort(corev1.ProtocolUDP, 53)
	s.Converge()
	r.InternetClient().Reaches(traffic.UDP, s.At(53), allNodes...)
}

func TestValuesThatTheCloudRulesOutAreRefusedFirst(t *testing.T) {
	r := rig.New(t, onOTC)
	refused(r, r.Service("idle", "elb.protocol-port", "http:80", "elb.keepalive_timeout", "0"), "use 1 or more")
	refused(r, r.Service("tags", "elb.tags", "team=a,team=b"), `names the key "team" twice`)

	r = rig.New(t)
	r.Configure("profile=huawei-europe")
	refused(r, r.Service("cookie", "elb.protocol-port", "http:80", "elb.session-affinity-flag", "on",
		"elb.session-affinity-option", `{"type":"APP_COOKIE","cookie_name":"id"}`), "use HTTP_COOKIE")
}

func TestAChangeOfOneHeaderRepeatsTheOthers(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", "elb.protocol-port", "http:80", "elb.x-forwarded-port", "true")
	s.Converge()
	s.Annotate("elb.x-real-ip", "true").Converge()
	writes := r.Cloud.Writes()
	require.JSONEq(t, `{"listener":{"insert_headers":{"X-Forwarded-Host":false,"X-Forwarded-Port":true,"X-Real-IP":true}}}`, writes[len(writes)-1].Body)
}

func TestWeightsChangeInOneBatch(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web").AddPod("a", "node-1", "172.16.0.1").AddPod("b", "node-1", "172.16.0.2").
		AddPod("c", "node-2", "172.16.1.1").AddPod("d", "node-2", "172.16.1.2")
	s.Converge()
	r.Writes()
	s.Annotate("elb.adaptive-weight", "true").Converge()
	require.Equal(t, []string{"BatchUpdateMembers"}, r.Writes())
}

func TestAnEIPThatWasMovedToAnotherBalancerIsLeftThereOnOTC(t *testing.T) {
	r := rig.New(t, onOTC)
	s := r.Service("web", newEIP, rig.PublicIP)
	s.Converge()
	id := s.Balancer().EIP.ID
	require.NoError(t, r.Cloud.UnbindEIP(id))
	require.NoError(t, r.Cloud.BindEIP(id, addBalancer(r, inSubnet(r))))
	r.Restart()
	s.Delete()
	require.Equal(t, "shop_web", r.Cloud.State().EIPs[0].Bandwidth.Name)
	r.Kept = 1
}
