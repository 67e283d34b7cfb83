package oci_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The prefixes of annotations, and the keys that many tests use.
const (
	lb     = "service.beta.kubernetes.io/oci-load-balancer-"
	nlb    = "oci-network-load-balancer.oraclecloud.com/"
	oracle = "oci.oraclecloud.com/"

	typeKey       = oracle + "load-balancer-type"
	modeKey       = oracle + "security-rule-management-mode"
	existingLBKey = "hawser.io/load-balancer-id"
)

var allNodes = []string{"node-1", "node-2", "node-3"}

// onBothKinds gives each test a Service for an LB or an NLB, whose rules Hawser writes.
func onBothKinds(t *testing.T, test func(*testing.T, *rig.OCI, *rig.Service), tune ...func(*sim.Options)) {
	t.Helper()
	for _, kind := range []string{"lb", "nlb"} {
		t.Run(kind, func(t *testing.T) {
			r := rig.NewOCI(t, tune...)
			test(t, r, r.Service("web", typeKey, kind, modeKey, "SL-All"))
		})
	}
}

func prefixOf(s *rig.Service) string {
	if s.Annotations[typeKey] == "nlb" {
		return nlb
	}
	return lb
}

// edit makes a change to a balancer, or to something below it, by hand.
func edit(r *rig.OCI, b *sim.Balancer, method, below, body string, args ...any) {
	r.T.Helper()
	collection := map[sim.Kind]string{sim.LB: "/loadBalancers/", sim.NLB: "/networkLoadBalancers/"}[b.Kind]
	r.Console(method, string(b.Kind), collection+b.ID+below, body, args...)
}

// repair is a drift check that runs to its end.
func repair(s *rig.Service) *cloud.Plan {
	// The error only says to wait, which Settle does.
	_, _ = s.Repair()
	return s.Settle()
}

// failure syncs until a step fails, and returns its error.
func failure(t *testing.T, s *rig.Service) (err error) {
	t.Helper()
	poll.Until(t, "a failure", func() error {
		_, err = s.Sync()
		if err == nil || isPending(err) {
			return errors.Join(errors.New("there is none"), err)
		}
		return nil
	})
	return err
}

func isPending(err error) bool {
	_, pending := errors.AsType[*cloud.Pending](err)
	return pending
}

func names[T any](children map[string]T) []string { return slices.Sorted(maps.Keys(children)) }

// rulesIn describes the rules of a security list that carry a mark, as "6 80 0.0.0.0/0".
func rulesIn(r *rig.OCI, list string) (ingress, egress []string) {
	describe := func(rules []sim.SecurityRule) (texts []string) {
		for _, rule := range rules {
			if strings.HasPrefix(rule.Description, "hawser/v1 ") {
				texts = append(texts, fmt.Sprint(rule.Protocol, " ", rule.Ports().Min, " ", rule.Peer()))
			}
		}
		return slices.Sorted(slices.Values(texts))
	}
	l := r.Cloud.State().SecurityList(list)
	return describe(l.Ingress), describe(l.Egress)
}

// addRule puts an ingress rule into a list by hand.
func addRule(r *rig.OCI, list, rule string) {
	r.T.Helper()
	var held struct {
		Ingress []json.RawMessage `json:"ingressSecurityRules"`
	}
	path := "/securityLists/" + r.Cloud.State().SecurityList(list).ID
	require.NoError(r.T, r.Cloud.Console(http.MethodGet, "iaas", path, nil, &held))
	held.Ingress = append(held.Ingress, json.RawMessage(rule))
	require.NoError(r.T, r.Cloud.Console(http.MethodPut, "iaas", path, held, nil))
}

func tcpRule(source string, port int) string {
	return fmt.Sprintf(`{"protocol":"6","source":%q,"tcpOptions":{"destinationPortRange":{"min":%d,"max":%d}}}`, source, port, port)
}

func addSubnet(r *rig.OCI, cidr string, spec sim.SubnetSpec) sim.Subnet {
	r.T.Helper()
	spec.Name, spec.CIDR = cidr, netip.MustParsePrefix(cidr)
	subnet, err := r.Cloud.AddSubnet(spec)
	require.NoError(r.T, err)
	return subnet
}

func addSecret(r *rig.OCI, name string, c traffic.Certificate) {
	r.Secrets[name] = cloud.Secret{Data: map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key}}
}

func makeLocal(s *rig.Service) *rig.Service {
	s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, s.Spec.Ports[0].NodePort+50
	return s
}

// addExistingLB makes a balancer as Terraform would, with a listener on port 22.
func addExistingLB(r *rig.OCI, kind, name string) *sim.Balancer {
	r.T.Helper()
	place := fmt.Sprintf(`"shapeName":"100Mbps","subnetIds":[%q],"listeners":{"ssh":{`, r.Cloud.BalancerSubnet().ID)
	path, policy := "/loadBalancers", "ROUND_ROBIN"
	if kind == "nlb" {
		place = fmt.Sprintf(`"isPrivate":false,"subnetId":%q,"listeners":{"ssh":{"name":"ssh",`, r.Cloud.BalancerSubnet().ID)
		path, policy = "/networkLoadBalancers", "FIVE_TUPLE"
	}
	r.Console(http.MethodPost, kind, path, `{"compartmentId":%q,"displayName":%q,%s"port":22,"protocol":"TCP","defaultBackendSetName":"ssh"}},`+
		`"backendSets":{"ssh":{"policy":%q,"healthChecker":{"protocol":"TCP"}}}}`, r.Cloud.CompartmentID(), name, place, policy)
	return r.Cloud.State().Balancer(name)
}
