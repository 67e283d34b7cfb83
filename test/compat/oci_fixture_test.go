package compat

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/sandbox/oci"
)

const ociFixtureHeader = "# Recorded by the test that runs Oracle's controller, with -update. Do not edit.\n"

type ociRules struct {
	Ingress []json.RawMessage `json:"ingressSecurityRules,omitempty"`
	Egress  []json.RawMessage `json:"egressSecurityRules,omitempty"`
}

func rulesOf(t *testing.T, cloud *oci.Cloud, listID string) (rules ociRules) {
	t.Helper()
	require.NoError(t, cloud.Console(http.MethodGet, "iaas", "/securityLists/"+listID, nil, &rules))
	return rules
}

// learnOCI names the load balancer and the NSG that have been made for the Service.
func (n names) learnOCI(state oci.State) {
	for _, lb := range state.Balancers {
		if strings.Contains(lb.Name, n["uid"]) {
			n["balancer.id"], n["balancer.private"], n["balancer.public"] = lb.ID, lb.PrivateAddress.String(), lb.PublicAddress.String()
		}
	}
	for _, group := range state.SecurityGroups {
		if strings.Contains(group.Name, n["uid"]) {
			n["frontGroup.id"] = group.ID
		}
	}
	if n["balancer.public"] == n["reserved.address"] {
		delete(n, "balancer.public")
	}
}

// record needs the app to be the only one, and the log of calls to start with it.
func (s ociEnv) record(a *app) {
	s.t.Helper()
	n, service, state := maps.Clone(a.given), s.service(a), s.OCI.State()
	n["uid"] = string(service.UID)
	n.learnOCI(state)
	f := newFixture(s.t, service, n)
	f.Rules = map[string]ociRules{}
	// toPlaceholders replaces whole words only. These values span several words, or are part of one.
	inner := strings.NewReplacer(string(service.UID), "${uid}", n["tls.crt"], "${tls.crt}", n["tls.key"], "${tls.key}")
	for _, call := range s.OCI.Writes() {
		if call.Applied && call.Operation != "UpdateSecurityList" {
			f.Writes = append(f.Writes, n.writeOf(call, inner.Replace(call.Body)))
		}
	}
	added := func(raw []json.RawMessage, rules []oci.SecurityRule) (own []json.RawMessage) {
		for i, rule := range rules {
			if rule.ByAPI {
				own = append(own, raw[i])
			}
		}
		return own
	}
	for _, list := range state.SecurityLists {
		all := rulesOf(s.t, s.OCI, list.ID)
		if own := (ociRules{added(all.Ingress, list.Ingress), added(all.Egress, list.Egress)}); len(own.Ingress)+len(own.Egress) > 0 {
			f.Rules[list.Name] = own
		}
	}
	f.save(s.t, "oci/"+a.name, ociFixtureHeader)
}

// replayOCI builds what Oracle's controller built, as leftovers, and returns the Service as that controller left it. The
// names are those from prepare, and the Service's "uid".
func replayOCI(t *testing.T, cloud *oci.Cloud, scenario string, n names) *corev1.Service {
	t.Helper()
	f := loadFixture(t, "oci/"+scenario)
	service := f.replay(t, n, func(method, service, path, body string) error {
		err := cloud.Replay(method, service, path, body, nil)
		n.learnOCI(cloud.State())
		return err
	})
	// Services share the rules that they have in common.
	union := func(rules, more []json.RawMessage) []json.RawMessage {
		for _, rule := range more {
			if !slices.ContainsFunc(rules, func(r json.RawMessage) bool { return string(r) == string(rule) }) {
				rules = append(rules, rule)
			}
		}
		return rules
	}
	for name, more := range f.Rules {
		id := cloud.State().SecurityList(name).ID
		rules := rulesOf(t, cloud, id)
		require.NoError(t, cloud.Replay(http.MethodPut, "iaas", "/securityLists/"+id,
			ociRules{union(rules.Ingress, more.Ingress), union(rules.Egress, more.Egress)}, nil))
	}
	return service
}
