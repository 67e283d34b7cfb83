package huawei_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// everyBalancer runs a scenario with each kind of load balancer on each cloud.
func everyBalancer(t *testing.T, scenario func(t *testing.T, r *rig.Rig)) {
	t.Helper()
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		t.Run(string(profile), func(t *testing.T) {
			bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) { scenario(t, r) }, func(o *sim.Options) { o.Profile = profile })
		})
	}
}

// change sets one field of an ELB object in the console.
func change(r *rig.Rig, kind, id, field string, value any) {
	r.T.Helper()
	r.Console(http.MethodPut, elbPath+kind+"s/"+id, kind, fmt.Sprintf(`{%q:%#v}`, field, value))
}

// markEIP writes the field that holds an EIP's mark on this cloud.
func markEIP(r *rig.Rig, eip sim.EIP, mark string) {
	r.T.Helper()
	if r.Cloud.Profile() == sim.OTC {
		r.Console(http.MethodPut, "/v1/{p}/bandwidths/"+eip.BandwidthID, "bandwidth", fmt.Sprintf(`{"name":%q}`, mark))
		return
	}
	r.Console(http.MethodPut, "/v1/{p}/publicips/"+eip.ID, "publicip", fmt.Sprintf(`{"alias":%q}`, mark))
}

// cannotGo checks that deleting a Service fails with this text, before any write.
func cannotGo(t *testing.T, r *rig.Rig, s *rig.Service, text string) {
	t.Helper()
	r.Writes()
	s.MarkDeleted()
	_, err := s.Sync()
	require.ErrorContains(t, err, text)
	require.Empty(t, r.Writes())
}

func ownedResources(t *testing.T, r *rig.Rig) []cloud.OwnedResource {
	t.Helper()
	r.Restart()
	owned, err := r.Balancers.OwnedResources(t.Context(), r.ClusterID, time.Now())
	require.NoError(t, err)
	return owned
}

func TestPinnedAddressReleased(t *testing.T) {
	pins := map[string]func(*rig.Service, *sim.EIP){
		"loadBalancerIP": func(s *rig.Service, e *sim.EIP) { s.Spec.LoadBalancerIP = e.Address.String() },
		"eip-id":         func(s *rig.Service, e *sim.EIP) { s.Annotate("elb.eip-id", e.ID) },
		"custom-eip-id":  func(s *rig.Service, e *sim.EIP) { s.Annotate("elb.custom-eip-id", e.ID) },
	}
	for name, pin := range pins {
		t.Run("replaced with "+name, func(t *testing.T) {
			everyBalancer(t, func(t *testing.T, r *rig.Rig) {
				s := r.Service("web", newEIP, rig.PublicIP)
				s.Converge()
				eip := s.Balancer().EIP
				pin(s, eip)
				require.Contains(t, rig.Messages(s.Delete()), "ResourceKept: EIP "+eip.Address.String())
				again := r.Service("web", newEIP, rig.PublicIP)
				pin(again, eip)
				again.Converge()
				require.Equal(t, eip.Address, again.Address())
				again.Serves(allNodes...)
				r.Kept = 1
			})
		})
		t.Run("swept with "+name, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web", newEIP, rig.PublicIP)
			s.Converge()
			pin(s, s.Balancer().EIP)
			s.Converge()
			sweep(t, r, s)
			require.Len(t, r.Cloud.State().EIPs, 1)
			require.Empty(t, ownedResources(t, r))
			r.Kept = 1
		})
		for ending, end := range map[string]func(*testing.T, *rig.Rig, *rig.Service){
			"deleted": func(_ *testing.T, _ *rig.Rig, s *rig.Service) { s.Delete() },
			"swept":   func(t *testing.T, r *rig.Rig, s *rig.Service) { sweep(t, r, s) },
		} {
			t.Run(ending+" while another has "+name, func(t *testing.T) {
				bothClouds(t, func(t *testing.T, r *rig.Rig) {
					s, next := r.Service("web", newEIP, rig.PublicIP), r.Service("next")
					s.Converge()
					eip := s.Balancer().EIP
					pin(next, eip)
					end(t, r, s)
					next.Converge()
					require.Equal(t, eip.Address, next.Address())
					r.Kept = 1
				})
			})
		}
	}
	t.Run("under a misspelt key", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web", newEIP, rig.PublicIP)
		s.Converge()
		s.Annotate("elb.public-address", s.Address().String()).Delete()
		r.Kept = 1
	})
	t.Run("on an existing load balancer", func(t *testing.T) {
		bothClouds(t, func(t *testing.T, r *rig.Rig) {
			id := addBalancer(r, inSubnet(r))
			s := r.Service("web", "elb.id", id, newEIP, rig.PublicIP)
			s.Converge()
			s.Spec.LoadBalancerIP = s.Address().String()
			s.Delete()
			require.Nil(t, r.Cloud.State().LoadBalancer(id).EIP)
			r.Kept = 1
		})
	})
	t.Run("a tool's copy of the status pins nothing", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web", newEIP, rig.PublicIP)
		s.Converge()
		s.Annotate("field.cattle.io/publicEndpoints", fmt.Sprintf(`[{"addresses":[%q],"port":80}]`, s.Address()))
	})
}

func TestProtectionIgnored(t *testing.T) {
	t.Run("load balancer", func(t *testing.T) {
		everyBalancer(t, func(t *testing.T, r *rig.Rig) {
			s := r.Service("web", newEIP, rig.PublicIP, "hawser.io/manage-security-group", "true")
			s.Converge()
			id := s.Balancer().ID
			change(r, "loadbalancer", id, "deletion_protection_enable", true)
			cannotGo(t, r, s, "deletion_protection_enable")
			s.Serves(allNodes...)
			change(r, "loadbalancer", id, "deletion_protection_enable", false)
			s.Delete()
		})
	})
	t.Run("members", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web", "elb.id", addBalancer(r, inSubnet(r))).AddPort(corev1.ProtocolTCP, 81)
		s.Converge()
		id := s.Listener(81).Pool.ID
		change(r, "pool", id, "member_deletion_protection_enable", true)
		cannotGo(t, r, s, "member_deletion_protection_enable")
		change(r, "pool", id, "member_deletion_protection_enable", false)
		s.Delete()
	})
	t.Run("another's pool behind a listener", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web").AddPort(corev1.ProtocolTCP, 81)
		s.Converge()
		id := s.Listener(81).Pool.ID
		change(r, "pool", id, "description", laterMark)
		cannotGo(t, r, s, "pool "+id)
		change(r, "pool", id, "description", s.Snapshot().Owner.Mark())
	})
	t.Run("what stays anyway", func(t *testing.T) {
		r := rig.New(t)
		sharer := r.Service("guest", "elb.id", addBalancer(r, inSubnet(r)))
		retained := r.Service("retained", "elb.instance-reclaim-policy", "retain")
		for _, s := range []*rig.Service{sharer, retained} {
			s.Converge()
			change(r, "loadbalancer", s.Balancer().ID, "deletion_protection_enable", true)
			s.Delete()
		}
		r.Kept = 1
	})
	t.Run("only the console is restricted", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web")
		s.Converge()
		change(r, "loadbalancer", s.Balancer().ID, "protection_status", "consoleProtection")
	})
	t.Run("prepaid load balancer", func(t *testing.T) {
		bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
			s := r.Service("web", newEIP, rig.PublicIP)
			s.Converge()
			id := s.Balancer().ID
			require.NoError(t, r.Cloud.Prepay(id))
			require.Contains(t, rig.Messages(s.Delete()), "ResourceKept: load balancer "+id+" stays, because it is prepaid")
			require.Empty(t, ownedResources(t, r))
			r.Kept = 2
		})
	})
	t.Run("prepaid EIP", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web", newEIP, rig.PublicIP)
		s.Converge()
		require.NoError(t, r.Cloud.Prepay(s.Balancer().EIP.ID))
		require.Contains(t, rig.Messages(s.Delete()), "ResourceKept: EIP "+s.Address().String()+" stays, because it is prepaid")
		require.Empty(t, ownedResources(t, r))
		r.Kept = 1
	})
}

// ownerAndSharers serves a public Service, and two more on its load balancer.
func ownerAndSharers(r *rig.Rig, annotations ...string) []*rig.Service {
	owner := r.Service("owner", newEIP, rig.PublicIP).Annotate(annotations...)
	owner.Converge()
	all := []*rig.Service{owner}
	for _, port := range []int32{81, 82} {
		sharer := r.Service(fmt.Sprint("guest-", port), "elb.id", owner.Balancer().ID)
		sharer.Spec.Ports[0].Port = port
		sharer.Converge()
		all = append(all, sharer)
	}
	return all
}

func TestOwnerAndGuestLeak(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {1, 0, 2}, {2, 1, 0}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			everyBalancer(t, func(t *testing.T, r *rig.Rig) {
				all := ownerAndSharers(r)
				last := all[order[2]]
				for _, i := range order[:2] {
					all[i].Delete()
					r.Restart()
				}
				last.Converge()
				r.InternetClient().Reaches(traffic.HTTP, last.At(uint16(last.Spec.Ports[0].Port)), allNodes...)
				last.Delete()
				require.Empty(t, r.Cloud.Leftovers())
			})
		})
	}
	t.Run("the owner's request to keep the EIP holds", func(t *testing.T) {
		r := rig.New(t)
		for _, s := range ownerAndSharers(r, "elb.keep-eip", "true") {
			s.Delete()
		}
		require.Len(t, r.Cloud.State().EIPs, 1)
		r.Kept = 1
	})
	t.Run("a sharer that waits for the owner's port", func(t *testing.T) {
		r := rig.New(t)
		owner := r.Service("owner", newEIP, rig.PublicIP)
		owner.Converge()
		sharer := r.Service("guest", "elb.id", owner.Balancer().ID)
		owner.Delete()
		sharer.Converge()
		require.Equal(t, owner.Address(), sharer.Address())
	})
	t.Run("a sharer that never got a port", func(t *testing.T) {
		r := rig.New(t)
		owner := r.Service("owner", newEIP, rig.PublicIP)
		owner.Converge()
		sharer := r.Service("guest", "elb.id", owner.Balancer().ID)
		owner.Delete()
		sharer.Delete()
	})
	t.Run("the owner's name is used again", func(t *testing.T) {
		r := rig.New(t)
		ownerAndSharers(r)[0].Delete()
		r.Service("owner").Converge()
	})
	t.Run("an owner that vanished is left to the sweep", func(t *testing.T) {
		r := rig.New(t)
		all := ownerAndSharers(r)
		r.Console(http.MethodDelete, elbPath+"listeners/"+all[0].Listener(80).ID+"/force", "", "")
		all[0].Forget()
		all[1].Delete()
		all[2].Delete()
		require.Len(t, r.Cloud.State().LoadBalancers, 1)
		sweep(t, r, all[0])
	})
	for _, operation := range []string{"UpdatePublicip", "UpdateLoadBalancer", "DeleteListener", "DeleteLoadBalancer", "DeletePublicip"} {
		t.Run("the last sharer is interrupted at "+operation, func(t *testing.T) {
			r := rig.New(t)
			all := ownerAndSharers(r)
			all[0].Delete()
			all[1].Delete()
			remove := r.Cloud.Inject(sim.Fault{Operation: operation, Status: http.StatusForbidden})
			all[2].MarkDeleted()
			_, err := all[2].Sync()
			require.Error(t, err)
			remove()
			r.Restart()
			all[2].Delete()
			require.Empty(t, r.Cloud.Leftovers())
		})
	}
}

func TestAnInterruptedSweepLeaksNoEIP(t *testing.T) {
	for _, onExistingLB := range []bool{false, true} {
		t.Run(fmt.Sprint("existing LB ", onExistingLB), func(t *testing.T) {
			everyBalancer(t, func(t *testing.T, r *rig.Rig) {
				s := r.Service("web", newEIP, rig.PublicIP)
				if onExistingLB {
					s.Annotate("elb.id", addBalancer(r, inSubnet(r)))
				}
				s.Converge()
				remove := r.Cloud.Inject(sim.Fault{Operation: "DeletePublicip", Status: http.StatusForbidden})
				_, err := trySweep(t, r, s)
				require.Error(t, err)
				remove()
				sweep(t, r, s)
				require.Empty(t, r.Cloud.Leftovers())
			})
		})
	}
}

func TestAPoolGoesWithAMemberThatNoPlanHasSeen(t *testing.T) {
	for name, fault := range map[string]*sim.Fault{
		"at once":                 nil,
		"without the right":       {Status: http.StatusForbidden},
		"without the API":         {Status: http.StatusNotFound, Code: "APIGW.0101"},
		"after a wrong not found": {Status: http.StatusNotFound, Code: "ELB.8904"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web")
			s.Converge()
			pool := s.Listener(80).Pool
			r.Console(http.MethodPost, elbPath+"pools/"+pool.ID+"/members", "member",
				fmt.Sprintf(`{"address":%q,"protocol_port":1,"subnet_cidr_id":%q}`, pool.Members[0].Address, r.Cloud.DefaultSubnet().IPv4SubnetID))
			want := []string{"DeletePoolCascade", "DeleteListener", "DeleteLoadBalancer"}
			if fault != nil {
				fault.Operation = want[0]
				r.Cloud.Inject(*fault)
				want = slices.Insert(want, 1, "BatchDeleteMembers", "DeleteHealthMonitor", "DeletePool")
			}
			r.Writes()
			s.Delete()
			require.Equal(t, want, r.Writes())
		})
	}
}
