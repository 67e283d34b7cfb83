package oci_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// underLoad requires that every request to port 80 is answered while move runs.
func underLoad(t *testing.T, r *rig.OCI, s *rig.Service, move func()) {
	t.Helper()
	at := s.At(80)
	stop := r.InternetClient().Load(func(c traffic.Client) (traffic.Reply, error) { return c.Ask(traffic.HTTP, at) })
	move()
	result := stop()
	require.Empty(t, result.Failures)
	require.NotEmpty(t, result.Answers)
}

// requireMoved checks the names and marks by which Hawser and Oracle's controller find the new owner's resources, and that none has the old one's.
func requireMoved(t *testing.T, r *rig.OCI, old, s *rig.Service) {
	t.Helper()
	b, name := r.Balancer(s), string(s.UID)
	if b.Kind == sim.NLB {
		name = s.Namespace + "/" + s.Name + "/" + name
	}
	require.Equal(t, old.Address(), s.Address())
	require.Equal(t, name, b.Name)
	require.Equal(t, s.Snapshot().Owner.Mark()+" from="+cloud.TransferDigest(string(old.UID)), b.Tags["hawser-v1"])
	require.NotContains(t, fmt.Sprint(r.Cloud.State()), string(old.UID))
}

// syncUntilItSays syncs a Service that is waiting, until its condition says so.
func syncUntilItSays(t *testing.T, s *rig.Service, text string) {
	t.Helper()
	poll.Until(t, text, func() error {
		plan, err := s.Sync()
		if !cloud.IsPending(err) {
			require.NoError(t, err)
		}
		if plan == nil || len(plan.Steps) > 0 || !strings.Contains(rig.Messages(plan), text) {
			return errors.New(s.Verdict.Message)
		}
		return nil
	})
}

// asking creates a Service in that cluster which asks for the other's balancer.
func asking(old *rig.Service, in *rig.Cluster) *rig.Service {
	return old.Copy(in, false).Annotate(setting.TransferFromKey, old.Address().String())
}

func consent(old, s *rig.Service) { old.Annotate(setting.TransferToKey, string(s.UID)).Converge() }

// lose ends a cluster with its instances.
func lose(r *rig.OCI, services ...*rig.Service) {
	for _, s := range services {
		s.Vanish()
	}
	for _, node := range r.Nodes {
		require.NoError(r.T, r.Cloud.RemoveInstance(strings.TrimPrefix(node.ProviderID, "oci://")))
	}
}

func TestARestoredServiceTakesOverItsRulesAndGroup(t *testing.T) {
	for name, enforce := range map[string]func(*rig.OCI, *rig.Service){
		"in the list":  func(*rig.OCI, *rig.Service) {},
		"in its group": func(r *rig.OCI, s *rig.Service) { inOwnGroup(r, s) },
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
				enforce(r, old)
				old.Spec.LoadBalancerSourceRanges = []string{traffic.Internet + "/32"}
				old.Converge()
				old.Serves(allNodes...)
				groups := r.Balancer(old).NSGIDs
				s := restore(r, old, true)
				underLoad(t, r, old, func() { s.Converge() })
				requireMoved(t, r, old, s)
				outsider(r).IsRefused(traffic.HTTP, s.At(80))
				require.Equal(t, groups, r.Balancer(s).NSGIDs)
				for _, id := range groups {
					g := r.Cloud.State().SecurityGroup(id)
					require.Equal(t, "shop/web/"+string(s.UID)+"/nsg", g.Name)
					require.EqualValues(t, map[string]string{"CreatedBy": "CCM", "ServiceUid": string(s.UID)}, g.Tags)
				}
			})
		})
	}
}

func TestARestoredServiceFollowsItsNewNodePorts(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		makeLocal(old).AddPod("pod", "node-2", "10.244.0.2").Converge()
		old.Vanish()
		s := old.Copy(r.Cluster, false)
		s.Converge()
		requireMoved(t, r, old, s)
		s.Serves("node-2")
		set := r.Balancer(s).BackendSets["TCP-80"]
		require.EqualValues(t, s.Spec.HealthCheckNodePort, set.HealthChecker.Port)
		require.Len(t, set.Backends, len(allNodes))
		require.EqualValues(t, s.Spec.Ports[0].NodePort, set.Backends[0].Port)
	})
}

func TestATakenOverCertificateIsUploadedUnderTheNewMark(t *testing.T) {
	r, old, server := shopWithTLS(t)
	old.Converge()
	s := restore(r, old, false)
	s.Converge()
	requireMoved(t, r, old, s)
	require.Len(t, r.Balancer(s).Certificates, 1)
	r.InternetClient().Trusting(server).Reaches(traffic.HTTPS, s.At(443), allNodes...)
}

func TestHandOverBetweenLiveClusters(t *testing.T) {
	for name, prepare := range map[string]func(r *rig.OCI, old, s *rig.Service){
		"rules in lists": func(*rig.OCI, *rig.Service, *rig.Service) {},
		"each health check on its own port": func(_ *rig.OCI, old, s *rig.Service) {
			makeLocal(old).AddPod("old", "node-1", "10.244.0.2")
			makeLocal(s).AddPod("new", "node-3", "10.245.0.2")
		},
		"each cluster's nodes in their own group": func(r *rig.OCI, old, s *rig.Service) {
			inOwnGroup(r, old)
			s.Annotate(modeKey, "NSG", nodeGroupKey, addNodeGroup(r, "second"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
				s := old.Copy(r.Second("cluster-2", "node-3"), false)
				prepare(r, old, s)
				old.Converge()
				r.InternetClient().Answer(traffic.HTTP, old.At(80))
				s.Annotate(setting.TransferFromKey, old.Address().String())
				requireWaitsFor(t, r, s, "kubectl annotate service web -n shop hawser.io/transfer-to="+string(s.UID))
				underLoad(t, r, old, func() {
					consent(old, s)
					syncUntilItSays(t, s, "are being drained")
					s.Converge()
				})
				requireMoved(t, r, old, s)
				s.Serves("node-3")

				r.Writes()
				r.Nodes = r.Nodes[:1]
				require.Contains(t, rig.Messages(old.Settle()), "Transferred: ")
				old.Delete()
				require.Empty(t, r.Writes())
			})
		})
	}
}

func TestTheFormerOwnersBackendsServeUntilANewOneDoes(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		second := r.Second("cluster-2", "node-3")
		inOwnGroup(r, old).Converge()
		old.Serves("node-1", "node-2")
		s := asking(old, second).Annotate(nodeGroupKey, addNodeGroup(r, "second"))
		r.Silence(netip.AddrPortFrom(second.Nodes[0].InternalIPs[0], uint16(s.Spec.Ports[0].NodePort)))
		underLoad(t, r, old, func() {
			consent(old, s)
			syncUntilItSays(t, s, "serve until one of this Service's passes")
			require.False(t, s.Verdict.Ready)
			old.Delete()
			poll.Until(t, "the new backend to fail", func() error {
				if !slices.ContainsFunc(r.Balancer(s).BackendSets["TCP-80"].Backends, func(b sim.Backend) bool { return b.Health == sim.HealthCritical }) {
					return errors.New("none fails")
				}
				return nil
			})
			syncUntilItSays(t, s, "serve until one of this Service's passes")
			s.Spec.Ports[0].NodePort++
			s.Converge()
		})
		requireMoved(t, r, old, s)
		s.Serves("node-3")
	})
}

func TestAnotherNamespaceNeedsConsent(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		old.Converge()
		old.Serves(allNodes...)
		s := asking(old, r.Cluster)
		s.Namespace = "other"
		requireWaitsFor(t, r, s, "hawser adopt web -n other --id "+r.Balancer(old).ID)
		old.Annotate(setting.TransferToKey, "99999999-0000-4000-8000-000000000000").Converge()
		requireWaitsFor(t, r, s, "belongs to the Service shop/web")
		underLoad(t, r, old, func() {
			consent(old, s)
			s.Converge()
		})
		requireMoved(t, r, old, s)
	})
}

func TestACloneTakesNothing(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		clone := r.Second(r.ClusterID, "node-3")
		old.Converge()
		for _, withStatus := range []bool{true, false} {
			s := old.Copy(clone, withStatus)
			requireWaitsFor(t, r, s, "which is no Node of this cluster")
			s.Delete()
			require.Empty(t, r.Writes())
		}
	})
}

func TestAWithdrawnConsentIsNotTakenFromTheCache(t *testing.T) {
	r := rig.NewOCI(t)
	old, second := r.Service("web"), r.Second("cluster-2", "node-3")
	old.Converge()
	s := asking(old, second)
	consent(old, s)
	plan := s.Plan()
	require.True(t, plan.Steps[0].MovesMark)
	old.Unannotate(setting.TransferToKey).Converge()
	r.Writes()
	_, err := plan.Apply(t.Context())
	require.True(t, cloud.IsPending(err))
	require.Empty(t, r.Writes())
	requireWaitsFor(t, r, s, "belongs to the Service")
}

func TestADeletionWaitsUntilTheConsentIsTaken(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		second := r.Second("cluster-2", "node-3")
		old.Converge()
		s := asking(old, second)
		old.Annotate(setting.TransferToKey, string(s.UID)).MarkDeleted()
		poll.Until(t, "the consent", func() error {
			if _, err := old.Sync(); !cloud.IsPending(err) || !strings.Contains(err.Error(), "to take the load balancer") {
				return fmt.Errorf("the deletion ends with %w", err)
			}
			return nil
		})
		s.Converge()
		old.Delete()
		requireMoved(t, r, old, s)
	})
}

// takeMarkOnly stops a transfer after its first write.
func takeMarkOnly(t *testing.T, r *rig.OCI, s *rig.Service, adoption cloud.Adoption) {
	t.Helper()
	_, err := s.MoveMarks(t.Context(), r.Balancers, adoption)
	require.True(t, cloud.IsPending(err), err)
	poll.Until(t, "the mark to move", func() error {
		if b := r.Cloud.State().Balancer(adoption.ID); !strings.Contains(b.Tags["hawser-v1"], string(s.UID)) || b.State != sim.Active {
			return errors.New(b.Tags["hawser-v1"])
		}
		return nil
	})
	r.Restart()
}

func TestHalfATransferLosesNothing(t *testing.T) {
	for name, then := range map[string]func(t *testing.T, r *rig.OCI, old, s *rig.Service){
		"the former owner is deleted and swept": func(t *testing.T, r *rig.OCI, old, s *rig.Service) {
			r.Writes()
			old.Delete()
			require.Empty(t, ownedResources(t, r, "security rules"))
			plan, err := planOrphan(r, old)
			require.NoError(t, err)
			require.Empty(t, plan.Steps)
			require.Empty(t, r.Writes())
			s.Converge()
			requireMoved(t, r, old, s)
		},
		"the new owner is deleted": func(t *testing.T, r *rig.OCI, old, s *rig.Service) {
			old.Vanish()
			s.Delete()
			require.Empty(t, r.Cloud.Leftovers())
		},
		"it is transferred again": func(t *testing.T, r *rig.OCI, old, s *rig.Service) {
			old.Vanish()
			s.Vanish()
			s.Status = old.Status
			third := s.Copy(r.Cluster, false)
			third.Converge()
			requireMoved(t, r, s, third)
			require.NotContains(t, fmt.Sprint(r.Cloud.State()), string(old.UID))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewOCI(t)
			old := r.Service("web")
			old.Converge()
			s := old.Copy(r.Cluster, false)
			takeMarkOnly(t, r, s, cloud.Adoption{ID: r.Balancer(old).ID})
			then(t, r, old, s)
		})
	}
}

func TestAnOwnerThatMissedAnAdoptionWritesNoRule(t *testing.T) {
	r := rig.NewOCI(t)
	old, second := r.Service("web"), r.Second("cluster-2", "node-3")
	old.Converge()
	s := old.Copy(second, false)
	s.Adopt(cloud.Adoption{ID: old.Address().String()})
	s.Converge()
	r.Writes()
	old.Spec.LoadBalancerSourceRanges = []string{"198.51.100.0/24"}
	require.Contains(t, rig.Messages(old.Settle()), "Transferred: ")
	require.Empty(t, r.Writes())
}

func TestARebuiltClusterAdopts(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		rebuilt := r.Second("cluster-2", "node-3")
		inOwnGroup(r, old).Converge()
		lose(r, old)
		s := old.Copy(rebuilt, false)
		s.Converge()
		spare := r.Balancer(s).ID
		r.Writes()

		shown := strings.Join(rig.Texts(s.Adopt(cloud.Adoption{Cluster: "cluster-1"}).Steps), "\n")
		require.Contains(t, shown, "add node-3")
		require.Regexp(t, "delete (network )?load balancer "+spare, shown)
		require.NotContains(t, shown, "create")
		require.NotContains(t, r.Writes(), "UpdateBackendSet")
		require.False(t, slices.ContainsFunc(s.Adopt(cloud.Adoption{Cluster: "cluster-1"}).Steps, func(s cloud.Step) bool { return s.MovesMark }))

		var servedAtDeletion bool
		defer r.Cloud.OnWrite(func(call calls.Call) {
			if strings.HasPrefix(call.Operation, "Delete") && strings.HasSuffix(call.Operation, "LoadBalancer") {
				servedAtDeletion = s.Address() == old.Address()
			}
		})()
		repair(s)
		require.True(t, servedAtDeletion)
		requireMoved(t, r, old, s)
		s.Serves("node-3")
		require.Len(t, r.Cloud.State().Balancers, 1)
	})
}

func TestABalancerOfOraclesControllerIsAdopted(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		inOwnGroup(r, old).Converge()
		b := r.Balancer(old)
		edit(r, b, http.MethodPut, "", `{"freeformTags":{}}`)
		s := restore(r, old, true)
		requireWaitsFor(t, r, s, "hawser adopt web -n shop --id "+b.ID)
		s.Adopt(cloud.Adoption{ID: b.ID})
		repair(s)
		requireMoved(t, r, old, s)
		s.Serves(allNodes...)
	})
}

func TestAPrivateServiceIsNeverServedOnAnOldPublicAddress(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		old.Converge()
		internal := prefixOf(old) + "internal"
		heir := asking(old, r.Cluster).Annotate(internal, "true")
		heir.Name = "heir"
		consent(old, heir)
		requireWaitsFor(t, r, heir, "it is public, which cannot change")
		heir.Delete()

		s := restore(r, old, true).Unannotate(setting.TransferToKey).Annotate(internal, "true")
		settlesUnready(t, s, "its listeners are closed")
		require.Empty(t, r.Balancer(old).Listeners)
		require.Empty(t, s.Status.LoadBalancer.Ingress)
		s.Unannotate(internal).Converge()
		requireMoved(t, r, old, s)
		s.Serves(allNodes...)

		settlesUnready(t, s.Annotate(internal, "true"), "cannot change")
		s.Serves(allNodes...)
	})
}

func TestARefusedSettingLeavesNoDeadBackends(t *testing.T) {
	r := rig.NewOCI(t)
	old := r.Service("web", modeKey, "SL-All")
	old.Converge()
	old.Vanish()
	s := old.Copy(r.Cluster, false).Annotate(typeKey, "nlb")
	settlesUnready(t, s, "cannot change")
	requireMoved(t, r, old, s)
	require.EqualValues(t, s.Spec.Ports[0].NodePort, r.Balancer(s).BackendSets["TCP-80"].Backends[0].Port)
	s.Serves(allNodes...)
}

func TestTransferFromThatNamesNothingCreatesNothing(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	for _, name := range []string{"203.0.113.200", "ocid1.loadbalancer.oc1..missing", addExistingLB(r, "lb", "terraform").ID} {
		r.Writes()
		settlesUnready(t, s.Annotate(setting.TransferFromKey, name), "no Service's load balancer has this id or address")
		require.Empty(t, r.Writes())
	}
}

func TestTheNotesFitBesideTheLongestMark(t *testing.T) {
	r := rig.NewOCI(t)
	r.ClusterID = strings.Repeat("c", 43)
	old := r.Service(strings.Repeat("s", 63), sslPortsKey, "443", frontSecretKey, "site").AddPort(corev1.ProtocolTCP, 443)
	old.Namespace = strings.Repeat("n", 63)
	addSecret(r, old.Namespace+"/site", traffic.NewCertificate(t, "shop.example"))
	old.Converge()
	old.Vanish()
	s := old.Copy(r.Cluster, false)
	s.Converge()
	third := asking(s, r.Cluster)
	third.Name = strings.Repeat("t", 63)
	consent(s, third)
	third.Converge()
	requireMoved(t, r, s, third)
}

func TestInitialTagsCannotForgeATransfer(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	mark := s.Snapshot().Owner.Mark()
	s.Annotate(oracle+"initial-freeform-tags-override", fmt.Sprintf(`{"hawser-v1":"%s from=0123abcd"}`, mark)).Settle()
	require.Equal(t, mark, r.Balancer(s).Tags["hawser-v1"])
}

func TestListenersOnAnExistingBalancerAreAdopted(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		existing := addExistingLB(r, old.Annotations[typeKey], "terraform")
		old.Annotate(existingLBKey, existing.ID).AddPort(corev1.ProtocolTCP, 81).AddPort(corev1.ProtocolTCP, 82).Converge()
		s := old.Copy(r.Cluster, false)
		s.Spec.Ports = s.Spec.Ports[:2]
		settlesUnready(t, old.Annotate(setting.TransferToKey, string(s.UID)), "has no field for a consent")

		shown := s.Adopt(cloud.Adoption{ID: existing.ID})
		require.True(t, slices.ContainsFunc(shown.Steps, func(step cloud.Step) bool { return step.Disruptive && step.Verb == cloud.Delete }))
		r.Writes()
		require.Contains(t, rig.Messages(repair(old)), "Transferred: ")
		old.Delete()
		require.Empty(t, r.Writes())

		s.Converge()
		s.Serves(allNodes...)
		state := fmt.Sprint(r.Cloud.State())
		require.NotContains(t, state, string(old.UID))
		require.NotContains(t, state, cloud.DigestOf(string(old.UID)))
		require.Len(t, r.Balancer(s).Listeners, 3)
	})
}
