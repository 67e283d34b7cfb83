package huawei_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

// These tests cover where kept addresses, transfers and private Services meet.

const keptForOthers = "is kept for a Service of another namespace or cluster"

func hasEIP(r *rig.Rig, id string) bool {
	return slices.ContainsFunc(r.Cloud.State().EIPs, func(e sim.EIP) bool { return e.ID == id })
}

func deleteInConsole(r *rig.Rig, balancerID string) {
	r.Console(http.MethodDelete, elbPath+"loadbalancers/"+balancerID+"/force-elb", "", "")
}

// requireOutOfReach checks that a Service of another namespace cannot name what is kept.
func requireOutOfReach(r *rig.Rig, key, id string) {
	r.T.Helper()
	neighbour := r.Service("web", key, id)
	neighbour.Namespace = "other"
	refused(r, neighbour, keptForOthers)
	neighbour.Delete()
}

func TestAnAdoptionKeepsWhatTheServiceAsksToKeep(t *testing.T) {
	for _, earlier := range [][]string{keepsEIP, keepsBalancer} {
		for _, present := range [][]string{keepsEIP, keepsBalancer} {
			t.Run(earlier[2]+", then "+present[2], func(t *testing.T) {
				t.Parallel()
				k := uninstall(rig.New(t), earlier)
				namespaceIs(k.Rig, cloud.NamespaceID{UID: "later"}, nil)
				s := k.Service("web", present...)
				s.Settle()
				had := s.Balancer()
				require.Contains(t, s.Adopt(cloud.Adoption{ID: k.id}).Steps[0].Reason, "billed until")
				syncWithCrashes(k.Rig, s)
				require.Regexp(t, had.EIP.Address.String()+`.* was kept by a Service of this name`, learns(s))
				require.Equal(t, k.was.EIP.Address, s.Address())
				require.True(t, hasEIP(k.Rig, had.EIP.ID))
				bothRetain := slices.Equal(earlier, keepsBalancer) && slices.Equal(present, keepsBalancer)
				require.Equal(t, bothRetain, len(k.Cloud.State().LoadBalancers) == 2)
				if bothRetain {
					requireOutOfReach(k.Rig, "elb.id", had.ID)
				} else {
					requireOutOfReach(k.Rig, "elb.eip-id", had.EIP.ID)
				}

				// The one that was given up is newer, but neither this Service nor the next goes back to it.
				k.Restart()
				s.Delete()
				next := k.Service("web", newEIP, rig.PublicIP)
				next.Settle()
				require.Equal(t, k.was.EIP.Address, next.Address())
				next.Delete()
				k.Kept = 1
				if bothRetain {
					k.Kept++
				}
			})
		}
	}
}

func TestTransferFromMayNameWhatIsKept(t *testing.T) {
	for _, settings := range [][]string{keepsEIP, keepsBalancer} {
		t.Run(settings[2], func(t *testing.T) {
			t.Parallel()
			k := uninstall(rig.New(t), settings)
			s := k.Service("web", settings...).Annotate(transferFrom, k.id)
			s.Converge()
			require.Equal(t, k.was.EIP.Address, s.Address())
			s.Delete()

			// The namesake of another kept address gets that one only if it asks for no other.
			other := k.Service("front", settings...)
			other.Converge()
			other.Delete()
			s = k.Service("front", settings...).Annotate(transferFrom, k.was.EIP.Address.String())
			refused(k.Rig, s, "run `hawser adopt front -n shop --id "+k.id+"`")
			require.False(t, s.Verdict.Ready)
			s.Adopt(cloud.Adoption{ID: k.id})
			learns(s)
			require.Equal(t, k.was.EIP.Address, s.Address())
			require.True(t, s.Verdict.Ready, s.Verdict.Message)
			s.Unannotate(settings[2]).Delete()
			k.Service("front", newEIP, rig.PublicIP).Converge()
		})
	}
}

// Once its own load balancer had made way, the annotation would name nothing, and the Service would take none.
func TestAKeptLoadBalancerDoesNotReplaceTheOneThatTransferFromNames(t *testing.T) {
	k := uninstall(rig.New(t), keepsBalancer)
	s, id := balanced(k.Service("front", newEIP, rig.PublicIP))
	s.Annotate(transferFrom, id)
	shown := s.Adopt(cloud.Adoption{ID: k.id})
	learns(s)
	require.NotNil(t, s.Balancer())
	require.Contains(t, rig.Messages(shown), "cannot be adopted, because "+transferFrom)
	k.Service("web", newEIP, rig.PublicIP).Converge()
}

func TestAKeptLoadBalancerOfItsOwnGivesNoRightToAKeptEIP(t *testing.T) {
	k := uninstall(rig.New(t), keepsEIP)
	earlier := k.Service("web", "elb.instance-reclaim-policy", "retain")
	earlier.Namespace = "other"
	_, id := balanced(earlier)
	earlier.Delete()
	s := k.Service("front", "elb.id", id, "elb.eip-id", k.id)
	s.Namespace = "other"
	refused(k.Rig, s, keptForOthers)
	k.Kept = 2
}

func TestDNATRulesTakeNoEIPThatIsKeptForAnotherNamespace(t *testing.T) {
	natOnBothClouds(t, func(_ *testing.T, r natRig) {
		k := uninstall(r.Rig, keepsEIP)
		s := r.forwarded("web")
		s.Namespace, s.Spec.LoadBalancerIP = "other", k.was.EIP.Address.String()
		refused(r.Rig, s, keptForOthers)
		s.Delete()
		k.Service("web", newEIP, rig.PublicIP).Converge()
	})
}

func TestAPrivateServiceThatIsRebuiltDoesNotGetItsKeptEIPByDefault(t *testing.T) {
	r := rig.New(t)
	r.SetDefaults(`{"eip-auto-create-option":` + rig.PublicIP + `}`)
	s, id := balanced(r.Service("web", "elb.keep-eip", "true"))
	goPrivate(s).Converge()
	s.Unannotate(internalKey).Settle()
	requirePrivate(r, s, id)
	deleteInConsole(r, id)
	learns(s)
	require.True(t, s.Address().IsPrivate(), s.Address())
	r.Kept = 1
}

func TestAnAdoptedAddressOutlastsTheLoadBalancerThatItReplaces(t *testing.T) {
	for _, test := range []struct{ keep, supplied bool }{{}, {keep: true}, {supplied: true}} {
		t.Run(fmt.Sprintf("%+v", test), func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			second := r.Second("cluster-2", "node-3")
			address := []string{newEIP, rig.PublicIP}
			if test.supplied {
				address, r.Kept = []string{"elb.eip-id", uninstall(r, keepsEIP).id}, 1
			}
			old, id := balanced(r.Service("front", address...))
			s, interim := balanced(old.Copy(second, false).Unannotate("elb.eip-id").Annotate(newEIP, rig.PublicIP, "elb.keep-eip", fmt.Sprint(test.keep)))
			interimEIP := s.Balancer().EIP.ID
			old.Vanish()
			s.Adopt(cloud.Adoption{ID: id})
			// The operator does not wait for the controller.
			deleteInConsole(r, interim)
			learns(s)
			require.Equal(t, old.Status, s.Status)
			require.Equal(t, test.keep, hasEIP(r, interimEIP))
			if test.keep {
				requireOutOfReach(r, "elb.eip-id", interimEIP)
				r.Kept = 2
			}
		})
	}
}

func TestAFreeEIPIsAdoptedOnlyByAServiceThatWouldUseIt(t *testing.T) {
	r := rig.New(t)
	old, id := balanced(r.Service("web", newEIP, rig.PublicIP))
	eip := old.Balancer().EIP.ID
	old.Vanish()
	deleteInConsole(r, id)
	s, _ := balanced(r.Service("front", newEIP, rig.PublicIP))
	shown := s.Adopt(cloud.Adoption{ID: eip})
	learns(s)
	require.True(t, hasEIP(r, eip))
	require.Contains(t, rig.Messages(shown), "kubernetes.io/elb.custom-eip-id: "+eip)

	s.Annotate("elb.custom-eip-id", eip).Adopt(cloud.Adoption{ID: eip})
	learns(s)
	require.Equal(t, old.Status, s.Status)
	r.Kept = 1
}

func TestARestoreDoesNotObeyAKeyThatCameTooLate(t *testing.T) {
	r := rig.New(t, func(o *sim.Options) { o.Profile = sim.OTC })
	old, id := balanced(r.Service("web"))
	refused(r, old.Annotate("loadbalancer.opentelekomcloud.com/eip-bandwidth", "5"), "counts only for a new one")
	s := old.Copy(r.Cluster, false)
	old.Vanish()
	require.Contains(t, learns(s), "counts only for a new one")
	requirePrivate(r, s, id)
}
