package compat

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/test/rig"
)

// These tests use Hawser's own features on what Open Telekom Cloud's controller made.

func adoptedFromOTC(t *testing.T) (*rig.Rig, *rig.Service) {
	t.Helper()
	r := newOTCRig(t)
	s := restricted(r)
	serveAsOTC(r, s)
	s.Converge()
	return r, s
}

func TestOTCsBandwidthIsEditedInPlace(t *testing.T) {
	r, s := adoptedFromOTC(t)
	before := otcResources(r)
	s.Annotate(otcKey+"eip-bandwidth", "20").Converge()
	require.Equal(t, 20, s.Balancer().EIP.Bandwidth.Size)
	require.Equal(t, before, otcResources(r))
}

func TestAnEditThatOTCsControllerIgnoredChangesNoBill(t *testing.T) {
	r := newOTCRig(t)
	s := restricted(r)
	serveAsOTC(r, s)
	require.Contains(t, rig.Messages(s.Annotate(otcKey+"eip-bandwidth", "500").Settle()), otcKey+"eip-bandwidth")
	require.False(t, s.Verdict.Ready)
	require.Equal(t, 10, s.Balancer().EIP.Bandwidth.Size)
}

func TestATransferGivesOTCsNamesForTheNewService(t *testing.T) {
	for _, moved := range []struct{ cluster, name string }{{"kubernetes", "next"}, {"second", "web"}} {
		r, s := adoptedFromOTC(t)
		address, id := s.Address(), s.Balancer().ID
		next := s.Copy(r.Cluster, false)
		s.Vanish()
		r.ClusterID, r.ClusterName, next.Name = "rebuilt", moved.cluster, moved.name
		r.Restart()
		next.Adopt(cloud.Adoption{ID: id})
		next.Converge()
		require.Equal(t, address, next.Address())
		requireOTCFinds(r, next)
		next.Delete()
		require.Empty(t, otcResources(r))
	}
}

func TestEveryPortOfOTCsNarrowsWhileASettingIsInvalid(t *testing.T) {
	r, s := adoptedFromOTC(t)
	s.Annotate(otcKey+"health-check-delay", "soon").Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/25"}
	require.Contains(t, rig.Messages(s.Settle()), otcKey+"health-check-delay")
	requireOTCFinds(r, s)
}

func TestARestoredServiceKeepsOTCsNames(t *testing.T) {
	r, s := adoptedFromOTC(t)
	before := otcResources(r)
	restored := s.Copy(r.Cluster, false)
	s.Vanish()
	restored.Converge()
	require.Equal(t, before, otcResources(r))
	requireOTCFinds(r, restored)
	restored.Delete()
	require.Empty(t, otcResources(r))
}

func TestOTCsPublicServiceBecomesPrivate(t *testing.T) {
	r, s := adoptedFromOTC(t)
	s.Unannotate(otcKey+"eip-bandwidth").Annotate(setting.InternalKey, "true").Converge()
	require.True(t, s.Address().IsPrivate())
	require.Empty(t, r.Cloud.State().EIPs)
	requireOTCFinds(r, s)
}

func TestAnEIPKeptByOTCsKeyGoesToTheNextService(t *testing.T) {
	r, s := adoptedFromOTC(t)
	s.Annotate(otcKey+"eip-keep", "true").Converge()
	address := s.Address()
	s.Delete()
	next := restricted(r)
	next.Converge()
	require.Equal(t, address, next.Address())
}
