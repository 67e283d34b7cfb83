package oci_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func readFromRoot(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../..", path))
	require.NoError(t, err)
	return string(text)
}

// newTenancy has the stock security list, no fixed shapes, and only those rights that the policy gives.
func newTenancy(t *testing.T, policy string) *rig.OCI {
	t.Helper()
	r := rig.NewOCI(t, func(o *sim.Options) { o.DefaultSecurityList, o.NoFixedShapes = true, true })
	require.NoError(t, r.Cloud.SetPolicy(policy))
	return r
}

// applyManifest does the API server's part for the Service in the first document, and runs a pod on node-1.
func applyManifest(t *testing.T, r *rig.OCI, manifest string) *rig.Service {
	t.Helper()
	var written corev1.Service
	first, _, _ := strings.Cut(manifest, "\n---\n")
	require.NoError(t, yaml.UnmarshalStrict([]byte(first), &written))
	s := r.Service(written.Name)
	s.Annotations, s.Spec.Ports = written.Annotations, nil
	for _, port := range written.Spec.Ports {
		s.AddPort(cloud.PortOf(port).Protocol, port.Port)
	}
	if written.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		makeLocal(s)
	}
	return restrict(s, written.Spec.LoadBalancerSourceRanges...).AddPod("pod", "node-1", "172.16.0.2")
}

func TestTheExamplesServeInANewTenancy(t *testing.T) {
	serviceBlock := regexp.MustCompile("(?s)```yaml\n(apiVersion: v1\nkind: Service.*?)```")
	manifests := map[string]string{"README.md": serviceBlock.FindStringSubmatch(readFromRoot(t, "README.md"))[1]}
	files, err := filepath.Glob("../../../examples/oci/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		manifests[filepath.Base(file)] = readFromRoot(t, "examples/oci/"+filepath.Base(file))
	}
	for name, manifest := range manifests {
		t.Run(name, func(t *testing.T) {
			r, certificate := newTenancy(t, readFromRoot(t, "deploy/oci-policy.txt")), traffic.NewCertificate(t, "shop.example")
			addSecret(r, "shop/https-certificate", certificate)
			s := applyManifest(t, r, manifest)
			s.Converge()
			require.Equal(t, name == "README.md", r.Balancer(s).Private)
			client := r.InternetClient()
			if r.Balancer(s).Private {
				client = traffic.From(t, r.Cloud.Network(), "10.0.200.9")
			}
			for _, port := range s.Spec.Ports {
				protocol := traffic.HTTP
				if port.Protocol == corev1.ProtocolUDP {
					protocol = traffic.UDP
				} else if port.Port == 443 {
					protocol = traffic.HTTPS
				}
				require.Contains(t, allNodes, client.Trusting(certificate).Answer(protocol, s.At(uint16(port.Port))).Name)
			}
			checks, _ := r.Provider.Account(t.Context())
			for _, check := range checks {
				require.Equal(t, cloud.Passed, check.Verdict, check)
			}
			for _, call := range r.Cloud.Calls() {
				require.NotEqual(t, "NotAuthorizedOrNotFound", call.Code, call.Operation)
			}
		})
	}
}

func TestAServiceWhoseRulesThePolicyForbidsGetsNoBalancer(t *testing.T) {
	r := newTenancy(t, strings.Replace(readFromRoot(t, "deploy/oci-policy.txt"), "manage security-lists", "read security-lists", 1))
	s := r.Service("web")
	require.ErrorContains(t, failure(t, s), "UpdateSecurityList")
	require.Empty(t, r.Cloud.State().Balancers)
	s.Unsettled = true
}
