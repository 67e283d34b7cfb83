package oci_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
)

func requireDeletionRefused(t *testing.T, r *rig.OCI, s *rig.Service, cause string) {
	t.Helper()
	r.Writes()
	s.MarkDeleted()
	var err error
	poll.Until(t, "the deletion to end or fail", func() error {
		_, err = s.Sync()
		// Just after a write, a balancer that is missing from a listing is still believed to exist.
		if err != nil && !strings.Contains(err.Error(), cause) {
			return err
		}
		return nil
	})
	require.ErrorContains(t, err, cause)
	require.Empty(t, r.Writes())
	s.Serves(allNodes...)
}

func TestProtectionIgnored(t *testing.T) {
	for _, mode := range []string{"SL-All", "NSG"} {
		t.Run(mode, func(t *testing.T) {
			r := rig.NewOCI(t)
			s := r.Service("web")
			if mode == "NSG" {
				inOwnGroup(r, s)
			}
			s.Converge()
			edit(r, r.Balancer(s), http.MethodPut, "", `{"isDeleteProtectionEnabled":true}`)
			requireDeletionRefused(t, r, s, "isDeleteProtectionEnabled")
			edit(r, r.Balancer(s), http.MethodPut, "", `{"isDeleteProtectionEnabled":false}`)
			syncUntilNoError(t, s)
			require.Empty(t, r.Cloud.Leftovers())
		})
	}
}

func TestAServiceLeavesAProtectedExistingLB(t *testing.T) {
	r := rig.NewOCI(t)
	existing := addExistingLB(r, "lb", "terraform")
	edit(r, existing, http.MethodPut, "", `{"isDeleteProtectionEnabled":true}`)
	s := r.Service("web", existingLBKey, existing.ID)
	s.Converge()
	s.Delete()
	require.Equal(t, []string{"ssh"}, names(r.Balancer(s).Listeners))
}

func TestABalancerThatCannotBeDeletedKeepsItsRules(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		stopFault := r.Cloud.FailWork(sim.WorkFault{})
		s.MarkDeleted()
		require.Error(t, failure(t, s))
		s.Serves(allNodes...)
		stopFault()
		syncUntilNoError(t, s)
	})
}

func requireNeitherReplacedNorReleased(t *testing.T, r *rig.OCI, s *rig.Service) {
	t.Helper()
	address := s.Address()
	// Some of these faults give an error, and others a problem.
	plan, _ := s.Sync()
	require.True(t, plan == nil || plan.Done(), "no second load balancer is made")
	require.Equal(t, address, s.Address())
	requireDeletionRefused(t, r, s, "finalizer")
}

func TestWrongProjectDeletion(t *testing.T) {
	for name, tune := range map[string]func(*sim.Options){
		"another region":  func(o *sim.Options) { o.Region = "sandbox-2" },
		"another tenancy": func(o *sim.Options) { o.Seed = 2 },
	} {
		t.Run(name, func(t *testing.T) {
			for _, kind := range []string{"lb", "nlb"} {
				onOwnAndExisting(t, kind, func(t *testing.T, r *rig.OCI, s *rig.Service) {
					s.Converge()
					r.Balancers = rig.NewOCI(t, tune).Balancers
					requireNeitherReplacedNorReleased(t, r, s)
				})
			}
		})
	}
	t.Run("a policy that hides it", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
			reserve(t, r, s).Converge()
			r.Restart()
			defer r.Cloud.HideBalancer(r.Balancer(s).ID)()
			s.Spec.LoadBalancerIP = ""
			requireNeitherReplacedNorReleased(t, r, s)
		})
	})
}

func reserve(t *testing.T, r *rig.OCI, s *rig.Service) *rig.Service {
	t.Helper()
	ip, err := r.Cloud.AddReservedIP(r.Cloud.CompartmentID())
	require.NoError(t, err)
	s.Spec.LoadBalancerIP = ip.Address.String()
	return s
}

// Oracle's controller records no placement.
func TestADeletionLooksBeyondAWrongCompartment(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		old.Annotate(prefixOf(old)+"internal", "true").Converge()
		s := restore(r, old, true)
		s.UID, r.Config.Compartment = old.UID, r.Cloud.AddCompartment()
		r.Restart()
		s.Delete()
		require.Empty(t, r.Cloud.Leftovers())
	})
}

func TestABalancerThatAPersonDeletedHoldsUpNoDeletion(t *testing.T) {
	for _, nodes := range []int{3, 0} {
		for _, kind := range []string{"lb", "nlb"} {
			t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
				onOwnAndExisting(t, kind, func(t *testing.T, r *rig.OCI, s *rig.Service) {
					s.Converge()
					edit(r, r.Balancer(s), http.MethodDelete, "", "")
					r.Cloud.ForgetDeleted()
					r.Nodes = r.Nodes[:nodes]
					r.Restart()
					s.Delete()
					require.Empty(t, r.Cloud.Leftovers())
				})
			})
		}
	}
}

func TestPinnedAddressReleased(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		s.Spec.LoadBalancerIP = s.Address().String()
		require.Contains(t, rig.Messages(s.Settle()), "ephemeral")
		requireReady(t, s)
		requireDeletionRefused(t, r, s, "spec.loadBalancerIP")

		restored := restore(r, s, false)
		_, err := planOrphan(r, s)
		require.ErrorContains(t, err, "spec.loadBalancerIP")
		restored.Delete()
		s.Spec.LoadBalancerIP = ""
	})
}

func TestAReservedIPOutlivesAnOrphanAndGoesToTheRestoredService(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		reserve(t, r, old).Converge()
		s := restore(r, old, true)
		s.Name = "renamed"
		requireWaitsFor(t, r, s, r.Balancer(old).ID)
		plan, err := planOrphan(r, old)
		require.NoError(t, err)
		require.NotEmpty(t, plan.Steps)
		old.Delete()
		s.Converge()
		require.Equal(t, old.Address(), s.Address())
	})
}

// No Service gets listeners on another's balancer, so a group is all that two can share.
func TestOwnerAndGuestLeak(t *testing.T) {
	for name, remove := range map[string]func(t *testing.T, r *rig.OCI, owner, attached *rig.Service){
		"the owner first": func(_ *testing.T, r *rig.OCI, owner, attached *rig.Service) {
			owner.Delete()
			r.Restart()
			attached.Delete()
		},
		"the sharer first": func(_ *testing.T, _ *rig.OCI, owner, attached *rig.Service) {
			attached.Delete()
			owner.Delete()
		},
		"together": func(t *testing.T, _ *rig.OCI, owner, attached *rig.Service) {
			owner.MarkDeleted()
			attached.MarkDeleted()
			poll.Until(t, "both deletions", func() error {
				plans, applying := []*cloud.Plan{owner.Plan(), attached.Plan()}, sync.WaitGroup{}
				for _, plan := range plans {
					// A step that fails is planned again.
					applying.Go(func() { _, _ = plan.Apply(t.Context()) })
				}
				applying.Wait()
				if !plans[0].Done() || !plans[1].Done() {
					return assert.AnError
				}
				return nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewOCI(t)
			owner, attached := inOwnGroup(r, r.Service("owner")), r.Service("guest")
			owner.Converge()
			attached.Converge()
			group := r.Balancer(owner).NSGIDs[0]
			edit(r, r.Balancer(attached), http.MethodPut, "/networkSecurityGroups", `{"networkSecurityGroupIds":[%q]}`, group)
			repair(attached.Annotate(groupsKey, group))
			r.Service("refused", existingLBKey, r.Balancer(owner).ID).Settle()
			remove(t, r, owner, attached)
			require.Empty(t, r.Cloud.Leftovers())
		})
	}
}

// planUntil syncs until a plan has a step with that text, and returns the plan unapplied.
func planUntil(t *testing.T, s *rig.Service, step string) (plan *cloud.Plan) {
	t.Helper()
	poll.Until(t, step, func() error {
		plan = s.Plan()
		if strings.Contains(fmt.Sprint(rig.Texts(plan.Steps)), step) {
			return nil
		}
		_, err := plan.Apply(t.Context())
		return fmt.Errorf("the steps are %q: %w", rig.Texts(plan.Steps), err)
	})
	return plan
}

func requireNoDelete(t *testing.T, r *rig.OCI, plan *cloud.Plan) {
	t.Helper()
	r.Writes()
	_, err := plan.Apply(t.Context())
	require.Error(t, err)
	require.False(t, slices.ContainsFunc(r.Cloud.Writes(), func(call sim.Call) bool { return call.Method == http.MethodDelete && call.Applied }))
}

const otherClustersMark = `{"freeformTags":{"hawser-v1":"hawser/v1 cluster=cluster-2 uid=other service=shop/web"}}`

func TestEveryDeleteChecksOwnershipAtTheCall(t *testing.T) {
	for step, change := range map[string]func(*rig.Service){
		"load balancer ocid1":  (*rig.Service).MarkDeleted,
		"delete listener TCP-": func(s *rig.Service) { s.Spec.Ports = s.Spec.Ports[:1] },
	} {
		for _, late := range []bool{false, true} {
			t.Run(fmt.Sprint(step, " after the check=", late), func(t *testing.T) {
				onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
					s.AddPort(corev1.ProtocolTCP, 81).Converge()
					b := r.Balancer(s)
					change(s)
					plan := planUntil(t, s, step)
					if late {
						r.Cloud.Inject(sim.Fault{Match: func(call sim.Call) bool {
							if call.Method == http.MethodDelete {
								edit(r, b, http.MethodPut, "", "%s", otherClustersMark)
							}
							return false
						}})
					} else {
						edit(r, b, http.MethodPut, "", "%s", otherClustersMark)
					}
					requireNoDelete(t, r, plan)
					s.Delete()
					require.Len(t, r.Balancer(s).Listeners, 2)
					r.Kept = 1
				})
			})
		}
	}
}

func TestAListenerAddedAfterThePlanKeepsItsBalancer(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	s.MarkDeleted()
	plan := planUntil(t, s, "delete load balancer")
	edit(r, r.Balancer(s), http.MethodPost, "/listeners", `{"name":"extra","port":81,"protocol":"TCP","defaultBackendSetName":"TCP-80"}`)
	requireNoDelete(t, r, plan)
	r.Kept = 1
}

func TestTheDeleteOfAGroupChecksOwnershipAtTheCall(t *testing.T) {
	r := rig.NewOCI(t)
	s := inOwnGroup(r, r.Service("web"))
	s.Converge()
	id := r.Balancer(s).NSGIDs[0]
	s.MarkDeleted()
	plan := planUntil(t, s, "delete network security group")
	r.Console(http.MethodPut, "iaas", "/networkSecurityGroups/"+id, `{"freeformTags":{"ServiceUid":"other"}}`)
	requireNoDelete(t, r, plan)
	r.Kept = 1
}

func TestTheRemovalOfAGroupsRuleChecksOwnershipAtTheCall(t *testing.T) {
	r := rig.NewOCI(t)
	s := restrict(inOwnGroup(r, r.Service("web")), visitors, partners)
	s.Converge()
	group := r.Cloud.State().SecurityGroup(r.Balancer(s).NSGIDs[0])
	rule := group.Rules[slices.IndexFunc(group.Rules, func(rule sim.SecurityRule) bool { return rule.Peer() == partners })]
	plan := planUntil(t, restrict(s, visitors), "no longer allow")
	r.Console(http.MethodPost, "iaas", "/networkSecurityGroups/"+group.ID+"/actions/updateSecurityRules",
		`{"securityRules":[{"id":%q,"direction":"INGRESS","protocol":"6","source":%q,"description":"ours now"}]}`, rule.ID, partners)
	_, err := plan.Apply(t.Context())
	require.NoError(t, err)
	require.Len(t, r.Cloud.State().SecurityGroup(group.ID).Rules, len(group.Rules))
}

func TestADeletionOutwaitsAWriteThatMayStillTakeEffect(t *testing.T) {
	for _, operation := range []string{"UpdateSecurityList", "CreateBackendSet"} {
		inVirtualTime(t, operation, func(t *testing.T, r *rig.OCI) {
			existing := addExistingLB(r, "lb", "terraform")
			s := r.Service("web", existingLBKey, existing.ID)
			var lost []sim.Call
			stopFault := r.Cloud.Inject(sim.Fault{Operation: operation, Status: http.StatusGatewayTimeout, Match: func(call sim.Call) bool {
				lost = append(lost, call)
				return true
			}})
			_, err := s.Sync()
			require.Error(t, err)
			stopFault()
			time.AfterFunc(2*time.Second, func() {
				assert.NoError(t, r.Cloud.Replay(lost[0].Method, lost[0].Service, lost[0].Path, lost[0].Body, nil))
			})
			s.MarkDeleted()
			for plan, err := s.Sync(); err != nil || !plan.Done(); plan, err = s.Sync() {
				time.Sleep(time.Second)
			}
			time.Sleep(time.Minute)
			require.Empty(t, r.Cloud.Leftovers())
			require.Equal(t, []string{"ssh"}, names(r.Cloud.State().Balancer(existing.ID).BackendSets))
		})
	}
}
