package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/oci"
)

// TestOCIAdoptsWhatOraclesControllerMade runs the binary on all fixtures side by side.
func TestOCIAdoptsWhatOraclesControllerMade(t *testing.T) {
	s := newOCIEnv(t, "")
	apps := s.newApps(ociScenarios...)
	supplied := s.stableResources()
	s.inherit(apps)
	before, unmarked := withoutMarks(s.OCI.State()), listRules(s.OCI)

	stop := s.load()
	s.adopt()
	s.requireOnlyMarksWritten()
	require.Equal(t, before, withoutMarks(s.OCI.State()))
	for _, a := range apps {
		s.requireServes(a)
	}
	s.addPorts(apps...)

	secure := s.app("tls")
	s.event(secure, string(cloud.ReasonIgnoredSetting), "loadBalancer.sharedSecretNamespaces")
	s.renew()
	s.shareSecret()
	s.swapTo(s.hawser)
	s.awaitCertificate(secure, s.certificates[1])
	stop()

	s.remove(apps...)
	require.Equal(t, supplied, s.stableResources())
	require.Equal(t, unmarked, listRules(s.OCI), "the rules without a mark stay, and Hawser's go")
	require.Len(t, s.OCI.Leftovers(), len(unmarked))
	s.event(secure, string(cloud.ReasonUnproven), "stay in the security lists balancers, nodes")
}

// inherit stops the controller, and puts the cluster and the cloud into the state in which Oracle's left the apps.
func (s ociEnv) inherit(apps []*app) {
	s.t.Helper()
	s.stop()
	for _, a := range apps {
		service := s.create(a)
		a.given["uid"] = string(service.UID)
		left := replayOCI(s.t, s.OCI, a.name, a.given)
		service.Finalizers, service.Status = left.Finalizers, left.Status
		_, err := s.services(a).UpdateStatus(background, service, metav1.UpdateOptions{})
		require.NoError(s.t, err)
	}
	for _, a := range apps {
		s.awaitAddress(a)
		s.requireServes(a)
	}
}

// requireOnlyMarksWritten checks that adoption took one write per load balancer, to tag it, and one more to mark the
// source ranges in the security list.
func (s ociEnv) requireOnlyMarksWritten() {
	s.t.Helper()
	s.awaitIdle()
	want := map[string]int{}
	for _, a := range s.apps {
		lb := s.balancer(a)
		want[map[oci.Kind]string{oci.LB: "UpdateLoadBalancer", oci.NLB: "UpdateNetworkLoadBalancer"}[lb.Kind]]++
		require.Contains(s.t, lb.Tags[ociMark], s.service(a).UID)
	}
	want["UpdateSecurityList"] = 1
	require.Equal(s.t, want, s.writes())
}

// withoutMarks returns the state without Hawser's tag, its marked copies of rules, and the fields that any write or
// probe changes. What remains decides the traffic.
func withoutMarks(state oci.State) oci.State {
	for i, lb := range state.Balancers {
		delete(lb.Tags, ociMark)
		if len(lb.Tags) == 0 {
			state.Balancers[i].Tags = nil
		}
		for _, set := range lb.BackendSets {
			for j := range set.Backends {
				set.Backends[j].Health = ""
			}
		}
	}
	for i, list := range state.SecurityLists {
		state.SecurityLists[i].Ingress = slices.DeleteFunc(list.Ingress, func(note oci.SecurityRule) bool {
			return strings.HasSuffix(note.Description, " restricted") && slices.ContainsFunc(list.Ingress, func(old oci.SecurityRule) bool {
				return old.Description == "" && old.Source == note.Source && old.Protocol == note.Protocol && *old.Ports() == *note.Ports()
			})
		})
	}
	state.WorkRequests = nil
	return state
}

// listRules describes the rules that controllers have put into security lists.
func listRules(cloud *oci.Cloud) (rules []string) {
	for _, list := range cloud.State().SecurityLists {
		for _, rule := range slices.Concat(list.Ingress, list.Egress) {
			if rule.ByAPI {
				rules = append(rules, strings.TrimSpace(fmt.Sprintln(list.Name, rule.Protocol, rule.Ports().Min, rule.Peer(), rule.Description)))
			}
		}
	}
	return slices.Sorted(slices.Values(rules))
}
