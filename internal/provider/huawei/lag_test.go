package huawei_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/test/rig"
)

// A new process does not know what the last one deleted, and listings may still show it.

func TestTheLastUserDeletesALoadBalancerWhileListingsLag(t *testing.T) {
	for _, first := range []string{"owner", "sharer"} {
		t.Run(first+" first", func(t *testing.T) {
			r := rig.New(t)
			owner, id := balanced(r.Service("owner", newEIP, rig.PublicIP))
			sharer := r.Service("guest", "elb.id", id)
			sharer.Spec.Ports[0].Port = 81
			sharer.Converge()
			order := []*rig.Service{owner, sharer}
			if first == "sharer" {
				order = []*rig.Service{sharer, owner}
			}

			r.Cloud.SetListLag(time.Hour)
			order[0].Delete()
			r.Restart()
			order[1].Delete()
			require.Empty(t, r.Cloud.Leftovers())
		})
	}
}

func TestTheLastUserDeletesASharedRuleWhileListingsLag(t *testing.T) {
	r := rig.New(t, rig.ClosedSecurityGroup)
	first, second := r.Service("first").AddPort(corev1.ProtocolUDP, 53), r.Service("second").AddPort(corev1.ProtocolUDP, 53)
	first.Converge()
	second.Converge()

	r.Cloud.SetListLag(time.Hour)
	first.Delete()
	r.Restart()
	second.Delete()
	require.Empty(t, r.Cloud.Leftovers())
}
