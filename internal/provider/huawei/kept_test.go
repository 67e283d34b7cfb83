package huawei_test

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
)

// keptName is stored in the cloud, so every later release must read it.
const keptName = "kept-4afb32-n4d43c9f2b5c3.shop_web"

var (
	keepsEIP      = []string{newEIP, rig.PublicIP, "elb.keep-eip", "true"}
	keepsBalancer = []string{newEIP, rig.PublicIP, "elb.instance-reclaim-policy", "retain"}
)

// kept is what an uninstalled Service shop/web has left.
type kept struct {
	*rig.Rig
	settings []string
	was      *sim.LoadBalancer
	// id is the one that `hawser adopt` takes.
	id string
}

func uninstall(r *rig.Rig, settings []string) kept {
	s := r.Service("web", settings...)
	s.Converge()
	k := kept{Rig: r, settings: settings, was: s.Balancer(), id: s.Balancer().EIP.ID}
	s.Delete()
	if len(r.Cloud.State().LoadBalancers) > 0 {
		k.id = k.was.ID
	}
	return k
}

func afterUninstall(t *testing.T, test func(*testing.T, kept)) {
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		for _, settings := range [][]string{keepsEIP, keepsBalancer} {
			t.Run(string(profile)+"/"+settings[2], func(t *testing.T) {
				test(t, uninstall(rig.New(t, func(o *sim.Options) { o.Profile = profile }), settings))
			})
		}
	}
}

// requireBack also checks that it is the Service's own again: without the setting, it goes with the Service.
func (k kept) requireBack(s *rig.Service) {
	k.T.Helper()
	s.Converge()
	require.Equal(k.T, k.was.EIP.Address, s.Address())
	require.Equal(k.T, k.id == k.was.ID, s.Balancer().ID == k.was.ID)
	require.Len(k.T, k.Cloud.State().LoadBalancers, 1)
	require.Len(k.T, k.Cloud.State().EIPs, 1)
	s.Serves(allNodes...)
	s.Unannotate(k.settings[2]).Converge()
}

func (k kept) requireOnlyByAdoption(s *rig.Service, why string) {
	k.T.Helper()
	require.Contains(k.T, rig.Messages(s.Plan()), why)
	require.Contains(k.T, rig.Messages(s.Settle()), "run `hawser adopt web -n shop --id "+k.id+"`")
	require.True(k.T, s.Verdict.Ready)
	require.NotEqual(k.T, k.was.EIP.Address, s.Address())

	// Without the setting, what the Service has got in the meantime is deleted.
	s.Unannotate(k.settings[2]).Settle()
	shown := s.Adopt(cloud.Adoption{ID: k.id})
	require.Contains(k.T, shown.Steps[0].Reason, "the controller then")
	require.True(k.T, shown.Steps[0].Disruptive)
	require.Contains(k.T, rig.Messages(s.Adopt(cloud.Adoption{ID: k.was.EIP.Address.String()})), "is reserved for the Service")
	_, err := s.Repair()
	require.NoError(k.T, err)
	k.requireBack(s)
}

func namespaceIs(r *rig.Rig, id cloud.NamespaceID, err error) {
	r.NamespaceID = func() (cloud.NamespaceID, error) { return id, err }
}

func TestTheNextServiceGetsTheKeptAddress(t *testing.T) {
	afterUninstall(t, func(t *testing.T, k kept) {
		k.Restart()
		owned, err := k.Balancers.OwnedResources(t.Context(), k.ClusterID, time.Now())
		require.NoError(t, err)
		require.Empty(t, owned, "no sweep sees it")
		listed, err := k.Balancers.(cloud.KeptLister).KeptResources(t.Context(), k.ClusterID, time.Now())
		require.NoError(t, err)
		require.Len(t, listed, 1)
		require.Equal(t, []any{k.id, cloud.Owner{Cluster: k.ClusterID, Namespace: "shop", Name: "web"}}, []any{listed[0].ID, listed[0].Owner})

		s := k.Service("web", k.settings...)
		s.Converge()
		namespaceIs(k.Rig, cloud.NamespaceID{}, errors.New("a converged Service must not ask"))
		k.requireBack(s)
	})
}

func TestALaterNamespaceMustAdoptTheKeptAddress(t *testing.T) {
	afterUninstall(t, func(_ *testing.T, k kept) {
		namespaceIs(k.Rig, cloud.NamespaceID{UID: "later"}, nil)
		k.requireOnlyByAdoption(k.Service("web", k.settings...), "reserved for an earlier namespace")
	})
}

// syncWithCrashes restarts the controller after each write.
func syncWithCrashes(r *rig.Rig, s *rig.Service) {
	poll.Until(r.T, "a controller to find nothing left to do", func() error {
		r.Restart()
		ctx, kill := context.WithCancel(r.T.Context())
		defer kill()
		defer r.Cloud.OnWrite(func(calls.Call) { kill() })()
		_, err := s.Pass(ctx, time.Time{})
		return cmp.Or(err, ctx.Err())
	})
}

func TestAnAdoptedAddressIsSwappedInByOneControllerAfterAnother(t *testing.T) {
	afterUninstall(t, func(_ *testing.T, k kept) {
		namespaceIs(k.Rig, cloud.NamespaceID{UID: "later"}, nil)
		s := k.Service("web", newEIP, rig.PublicIP)
		s.Settle()
		s.Adopt(cloud.Adoption{ID: k.id})
		syncWithCrashes(k.Rig, s)
		k.requireBack(s)
	})
}

// These are the names that the previous release gave.
func TestWhatWasOnlyHandedToTheUserMustBeAdopted(t *testing.T) {
	afterUninstall(t, func(_ *testing.T, k kept) {
		if k.Cloud.Profile() == sim.OTC {
			k.Console(http.MethodPut, "/v1/{p}/bandwidths/"+k.was.EIP.BandwidthID, "bandwidth", `{"name":"shop_web"}`)
		} else {
			k.Console(http.MethodPut, "/v1/{p}/publicips/"+k.was.EIP.ID, "publicip", `{"alias":"shop_web"}`)
		}
		if k.id == k.was.ID {
			k.Console(http.MethodPut, "/v3/{p}/elb/loadbalancers/"+k.id, "loadbalancer", `{"description":"Kept when the Service shop/web was deleted."}`)
		}
		k.Restart()
		k.requireOnlyByAdoption(k.Service("web", k.settings...), "it is not reserved")
	})
}

func TestAnUnknownNamespaceReservesAndTakesNothing(t *testing.T) {
	unknown := cloud.NamespaceID{WhyUnknown: "the role is too narrow"}
	t.Run("at the deletion", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web", keepsEIP...)
		s.Converge()
		k := kept{Rig: r, settings: keepsEIP, was: s.Balancer(), id: s.Balancer().EIP.ID}
		namespaceIs(r, cloud.NamespaceID{}, errors.New("no answer"))
		s.MarkDeleted()
		r.Writes()
		_, err := s.Sync()
		require.ErrorContains(t, err, "no answer")
		require.Empty(t, r.Writes())
		namespaceIs(r, unknown, nil)
		require.Contains(t, rig.Messages(s.Delete()), "only through `hawser adopt`, because the role is too narrow")
		k.requireOnlyByAdoption(r.Service("web", keepsEIP...), "it is not reserved")
	})
	t.Run("at the creation", func(t *testing.T) {
		k := uninstall(rig.New(t), keepsBalancer)
		s := k.Service("web", keepsBalancer...)
		namespaceIs(k.Rig, cloud.NamespaceID{}, errors.New("no answer"))
		k.Writes()
		_, err := s.Sync()
		require.ErrorContains(t, err, "no answer")
		require.Empty(t, k.Writes())
		namespaceIs(k.Rig, unknown, nil)
		k.requireOnlyByAdoption(s, "the role is too narrow")
	})
}

func TestOthersDoNotGetAKeptAddress(t *testing.T) {
	for _, settings := range [][]string{keepsEIP, keepsBalancer} {
		t.Run(settings[2], func(t *testing.T) {
			k := uninstall(rig.New(t), settings)
			key := "elb.eip-id"
			if k.id == k.was.ID {
				key = "elb.id"
			}
			neighbour := k.Service("web", key, k.id)
			neighbour.Namespace = "other"
			refused(k.Rig, neighbour, "is kept for a Service of another namespace or cluster; to move it here, run `hawser adopt web -n other --id "+k.id)
			neighbour.Delete()

			k.SetDefaults(`{"eip-auto-create-option":` + rig.PublicIP + `}`)
			otherType := strings.Replace(rig.PublicIP, "5_bgp", "5_sbgp", 1)
			for _, asked := range [][]string{{internalKey, "true"}, {newEIP, otherType}} {
				s := k.Service("web", asked...)
				s.Settle()
				require.NotEqual(t, k.was.ID, s.Balancer().ID)
				require.NotEqual(t, k.was.EIP.Address, s.Address())
				require.Contains(t, rig.Messages(s.Adopt(cloud.Adoption{ID: k.id})), "cannot be adopted")
				s.Delete()
			}
			k.requireBack(k.Service("web", settings...))
		})
	}
}

func TestAReinstallMayChangeWhatAnEditCannot(t *testing.T) {
	k := uninstall(rig.New(t), keepsBalancer)
	s := k.Service("web", newEIP, rig.PublicIP, "elb.class", "shared")
	require.Contains(t, rig.Messages(s.Plan()), `it does not fit the Service (kubernetes.io/elb.class="shared"`)
	s.Settle()
	require.True(t, s.Verdict.Ready)
	require.False(t, s.Balancer().Dedicated)
	s.Delete()
	k.requireBack(k.Service("web", keepsBalancer...))
}

func TestAServiceThatWasPrivateGetsItsKeptAddressBack(t *testing.T) {
	for _, failure := range []error{nil, errors.New("no answer")} {
		r := rig.New(t)
		s := r.Service(strings.Repeat("long-", 12)+"web", keepsEIP...)
		s.Converge()
		k := kept{Rig: r, settings: keepsEIP, was: s.Balancer(), id: s.Balancer().ID}
		if failure != nil {
			namespaceIs(r, cloud.NamespaceID{}, failure)
		}
		goPrivate(s).Converge()
		requirePrivate(r, s, k.id)
		k.requireBack(s.Unannotate(internalKey).Annotate(newEIP, rig.PublicIP))
	}
}

func TestTheNextServiceWaitsForItsNamesakesCleanUp(t *testing.T) {
	r := rig.New(t)
	old := r.Service("web", keepsEIP...)
	old.Converge()
	old.MarkDeleted()
	next := r.Service("web", newEIP, rig.PublicIP)
	snapshot := next.Snapshot()
	snapshot.CleaningUp = func(uid string) bool { return uid == string(old.UID) }
	plan, err := r.Balancers.Plan(t.Context(), snapshot)
	require.NoError(t, err)
	require.Empty(t, plan.Steps)
	require.ErrorContains(t, plan.Waiting, "to give up the address that it keeps")
	old.Delete()
	next.Converge()
	require.Equal(t, old.Address(), next.Address())
}
