// Package typos tests what becomes of mistakes in annotations, on every cloud alike.
package typos

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	huawei "hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/provider/oci/config"
	oci "hawser.io/hawser/internal/provider/oci/spec"
	"hawser.io/hawser/internal/setting"
)

const (
	elb       = "kubernetes.io/elb."
	otc       = "loadbalancer.opentelekomcloud.com/"
	lb        = "service.beta.kubernetes.io/oci-load-balancer-"
	nlb       = "oci-network-load-balancer.oraclecloud.com/"
	oracle    = "oci.oraclecloud.com/"
	kindKey   = oracle + "load-balancer-type"
	rangesKey = corev1.AnnotationLoadBalancerSourceRangesKey
)

// checker is `hawser check` for a Service with these annotations, given as keys and values in turn.
type checker func(annotations ...string) []setting.Finding

func serviceWith(annotations []string) *corev1.Service {
	s := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 443}}},
	}
	for pair := range slices.Chunk(annotations, 2) {
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, pair[0], pair[1])
	}
	return s
}

func onHuawei(annotations ...string) []setting.Finding {
	findings, _ := huawei.Check(serviceWith(annotations), nil)
	return findings
}

func onLB(annotations ...string) []setting.Finding {
	findings, _ := oci.Check(serviceWith(annotations), config.LoadBalancer{Mode: config.ModeAll, NLBMode: config.ModeAll})
	return findings
}

func onNLB(annotations ...string) []setting.Finding {
	return onLB(append(annotations, kindKey, "nlb")...)
}

// about returns the findings that name a key, each as "severity: message".
func about(key string, findings []setting.Finding) string {
	var texts []string
	for _, f := range findings {
		if f.Key == key || strings.HasPrefix(f.Key, key+".") {
			texts = append(texts, fmt.Sprintf("%s: %s", f.Severity, f.Message))
		}
	}
	return strings.Join(texts, "\n")
}

// misspellings returns the key with one letter lost, doubled, replaced or swapped, at every place, and in capitals.
func misspellings(key string) []string {
	all := []string{strings.ToUpper(key)}
	for i := range len(key) {
		before, letter, after := key[:i], key[i:i+1], key[i+1:]
		all = append(all, before+after, before+letter+letter+after, before+"q"+after)
		if after != "" {
			all = append(all, before+after[:1]+letter+after[1:])
		}
	}
	return all
}

func TestEveryMisspellingOfEveryKeyIsAnError(t *testing.T) {
	for name, c := range map[string]struct {
		table *setting.Table
		check func(key string) checker
	}{
		"huawei": {huawei.Table, func(string) checker { return onHuawei }},
		"oci": {oci.Table, func(key string) checker {
			if strings.HasPrefix(key, nlb) {
				return onNLB
			}
			return onLB
		}},
	} {
		t.Run(name, func(t *testing.T) {
			known := c.table.Keys()
			for _, key := range known {
				for _, typed := range misspellings(key) {
					if !slices.Contains(known, typed) {
						assert.Regexp(t, "^error: ", about(typed, c.check(key)(typed, "1")), "%s for %s", typed, key)
					}
				}
			}
		})
	}
}

func TestAKeyInTheWrongFormNamesTheRightOne(t *testing.T) {
	for _, c := range []struct {
		check        checker
		typed, meant string
	}{
		{onHuawei, "service.kubernetes.io/load-balancer-source-ranges", rangesKey},
		{onHuawei, "load-balancer-source-ranges", rangesKey},
		{onHuawei, "loadBalancerSourceRanges", rangesKey},
		{onHuawei, "example.com/load-balancer-source-ranges", rangesKey},
		{onHuawei, "service.beta.kubernetes.io/source-range", rangesKey},
		{onHuawei, elb + "source-ranges", rangesKey},
		{onHuawei, elb + "keep-ip", elb + "keep-eip"},
		{onHuawei, elb + "eip-keep", elb + "keep-eip"},
		{onHuawei, elb + "port-protocol", elb + "protocol-port"},
		{onHuawei, elb + "client-ca-id", elb + "client-ca-cert-id"},
		{onHuawei, elb + "mtls", ""},
		{onHuawei, "hawser.io/secret", "hawser.io/tls-secret"},
		{onHuawei, "hawser.io/manage-group", "hawser.io/manage-security-group"},
		{onHuawei, "service.beta.kubernetes.io/load-balancer-sources", rangesKey},
		{onHuawei, "service.beta.kubernetes.io/load-balancer-source-cidrs", rangesKey},
		{onHuawei, "service.beta.kubernetes.io/load-balancer-internal", ""},
		{onLB, "service.beta.kubernetes.io/load-balancer-allowed-source-ranges", rangesKey},
		{onLB, "service.beta.kubernetes.io/load-balancer-ranges", rangesKey},
		{onLB, lb + "secret", lb + "tls-secret"},
		{onHuawei, "elb.keep-eip", elb + "keep-eip"},
		{onHuawei, "hawser.io/keep-eip", elb + "keep-eip"},
		{onHuawei, "kubernetes.io/elb-keep_eip", elb + "keep-eip"},
		{onHuawei, "service.beta.kubernetes.io/elb.id", elb + "id"},
		{onHuawei, "service.beta.kubernetes.io/huawei-load-balancer-id", elb + "id"},
		{onHuawei, elb + "reclaim-policy", elb + "instance-reclaim-policy"},
		{onHuawei, elb + "tls-secret", "hawser.io/tls-secret"},
		{onHuawei, elb + "ip", elb + "id"},
		{onHuawei, elb + "security-policy-id", elb + "security_policy_id"},
		{onHuawei, elb + "private", ""},
		{onHuawei, elb + "vip-address", ""},
		{onHuawei, "hawser.io/load-balancer-id", elb + "id"},
		{onHuawei, otc + "eip-id", otc + "eip-ids"},
		{onHuawei, otc + "eip-kep", otc + "eip-keep"},
		{onHuawei, otc + "availability-zone", otc + "availability-zones"},
		{onHuawei, otc + "health-check-path", otc + "health-check-url-path"},
		{onHuawei, "loadbalancer.opentelekomcloud.io/eip-bandwidth", otc + "eip-bandwidth"},
		{onLB, "service.kubernetes.io/oci-load-balancer-internal", lb + "internal"},
		{onLB, "service.beta.kubernetes.io/load-balancer-internal", lb + "internal"},
		{onLB, "service.beta.kubernetes.io/oke-load-balancer-internal", lb + "internal"},
		{onLB, "oci-load-balancer-internal", lb + "internal"},
		{onLB, "oci-load-balancer.oraclecloud.com/internal", lb + "internal"},
		{onLB, "oci-network-loadbalancer.oraclecloud.com/internal", lb + "internal"},
		{onLB, oracle + "internal", lb + "internal"},
		{onLB, lb + "private", lb + "internal"},
		{onNLB, nlb + "is-private", nlb + "internal"},
		{onNLB, lb + "interal", nlb + "internal"},
		{onLB, lb + "source-ranges", rangesKey},
		{onLB, oracle + "subnet", lb + "subnet1"},
		{onLB, lb + "id", "hawser.io/load-balancer-id"},
		{onLB, lb + "reserved-ip-id", ""},
		{onLB, lb + "network-security-groups", oracle + "oci-network-security-groups"},
		{onLB, "oci-load-balancer.oraclecloud.com/shape", lb + "shape"},
		{onLB, lb + "tls-certificate-map", "oci-load-balancer.oraclecloud.com/tls-certificate-map"},
		{onNLB, "oci-load-balancer.oraclecloud.com/tls-certificate-map", ""},
		{onLB, "hawser.io/tls-secret", lb + "tls-secret"},
		{onLB, oracle + "security-attributes", ""},
	} {
		got := about(c.typed, c.check(c.typed, "true"))
		assert.Regexp(t, "^error: ", got, c.typed)
		assert.Contains(t, got, c.meant, c.typed)
	}
}

func TestAStrayKeyBesideTheRightOneOnlyWarns(t *testing.T) {
	for _, c := range []struct {
		check               checker
		stray, right, value string
	}{
		{onHuawei, strings.TrimSuffix(rangesKey, "s"), rangesKey, "192.0.2.0/24"},
		{onHuawei, elb + "keep-ip", elb + "keep-eip", "true"},
		{onHuawei, elb + "ip", elb + "id", "abc"},
		{onLB, lb + "private", lb + "internal", "true"},
		{onNLB, "oci-network-loadbalancer.oraclecloud.com/internal", nlb + "internal", "true"},
	} {
		findings := c.check(c.stray, c.value, c.right, c.value)
		assert.Regexp(t, "^warning: .*since "+c.right+" is set$", about(c.stray, findings))
		assert.Len(t, findings, 1)
	}

	s := serviceWith([]string{strings.TrimSuffix(rangesKey, "s"), "192.0.2.0/24"})
	s.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"}
	findings, _ := huawei.Check(s, nil)
	require.Len(t, findings, 1)
	require.Equal(t, setting.Warning, findings[0].Severity)

	require.Regexp(t, "^error: ", about(elb+"keep-ip", onHuawei(elb+"keep-ip", "true", elb+"keep-eip", "")), "an empty key is not the right one")
	for _, key := range []string{lb + "internal-ip", oracle + "reserved-private-ip"} {
		require.Regexp(t, "^error: ", about(key, onLB(key, "10.0.0.5", lb+"internal", "true")), "it asks for an address besides")
	}
}

func TestAnEmptyKeyThatGuardsIsAnError(t *testing.T) {
	for _, empty := range []string{"", " ", ",", "[]"} {
		for _, key := range []string{rangesKey, "hawser.io/tls-secret", elb + "cert-id",
			elb + "default-tls-container-ref", elb + "protocol-port", elb + "client-ca-cert-id"} {
			assert.Contains(t, about(key, onHuawei(key, empty)), "error: is empty")
		}
		for _, key := range []string{rangesKey, lb + "internal", lb + "ssl-ports", lb + "tls-secret", lb + "security-list-management-mode"} {
			assert.Contains(t, about(key, onLB(key, empty)), "error: is empty")
		}
	}
	require.Empty(t, onHuawei(elb+"acl-id", "", elb+"id", "", elb+"eip-auto-create-option", "", elb+"lb-algorithm", ""))
}

// Each of these is a real key of another cloud or tool, and many are within a few letters of one of ours.
var othersKeys = strings.Fields(`
	service.beta.kubernetes.io/aws-load-balancer-internal service.beta.kubernetes.io/aws-load-balancer-type
	service.beta.kubernetes.io/aws-load-balancer-ssl-ports service.beta.kubernetes.io/aws-load-balancer-ssl-cert
	service.beta.kubernetes.io/aws-load-balancer-backend-protocol service.beta.kubernetes.io/aws-load-balancer-connection-idle-timeout
	service.beta.kubernetes.io/aws-load-balancer-subnets service.beta.kubernetes.io/aws-load-balancer-proxy-protocol
	service.beta.kubernetes.io/azure-load-balancer-internal service.beta.kubernetes.io/azure-allowed-ip-ranges
	service.beta.kubernetes.io/osc-load-balancer-internal service.beta.kubernetes.io/osc-load-balancer-ssl-ports
	service.beta.kubernetes.io/cce-load-balancer-id service.beta.kubernetes.io/cce-load-balancer-internal-vpc
	service.beta.kubernetes.io/do-loadbalancer-tls-ports service.beta.kubernetes.io/do-loadbalancer-name
	service.beta.kubernetes.io/scw-loadbalancer-private service.beta.kubernetes.io/ovh-loadbalancer-allowed-sources
	service.beta.kubernetes.io/alibaba-cloud-loadbalancer-id service.beta.kubernetes.io/alibaba-cloud-loadbalancer-acl-id
	service.beta.kubernetes.io/openstack-internal-load-balancer service.beta.kubernetes.io/linode-loadbalancer-firewall-acl
	service.kubernetes.io/qcloud-loadbalancer-internal-subnetid service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type
	service.kubernetes.io/topology-mode service.kubernetes.io/topology-aware-hints service.alpha.kubernetes.io/tolerate-unready-endpoints
	kubernetes.io/ingress.class kubernetes.io/description kubernetes.io/change-cause kubernetes.io/tls-acme
	cloud.google.com/load-balancer-type networking.gke.io/load-balancer-type cloud.google.com/neg yandex.cloud/subnet-id
	loadbalancer.openstack.org/load-balancer-id loadbalancer.openstack.org/proxy-protocol loadbalancer.openstack.org/default-tls-container-ref
	loadbalancer.openstack.org/keep-floatingip kubernetes.digitalocean.com/load-balancer-id load-balancer.hetzner.cloud/health-check-port
	metallb.universe.tf/loadBalancerIPs metallb.io/address-pool kube-vip.io/loadbalancerIPs lbipam.cilium.io/ips
	external-dns.alpha.kubernetes.io/hostname external-dns.alpha.kubernetes.io/internal-hostname
	nginx.ingress.kubernetes.io/whitelist-source-range alb.ingress.kubernetes.io/healthcheck-port haproxy.org/allow-list
	oci-native-ingress.oraclecloud.com/backend-tls-enabled cluster.x-k8s.io/paused prometheus.io/port meta.helm.sh/release-name
	service.kubernetes.io/loadbalance-id service.protal.kubernetes.io/access-ip service.protal.kubernetes.io/type
	argocd.argoproj.io/tracking-id kubectl.kubernetes.io/last-applied-configuration field.cattle.io/publicEndpoints description id class tags`)

func TestKeysOfOtherCloudsAndToolsStaySilent(t *testing.T) {
	var chart []string
	for _, key := range othersKeys {
		chart = append(chart, key, "true")
	}
	with := func(keys []string, except ...string) []string {
		all := slices.Clone(chart)
		for _, key := range keys {
			if !slices.Contains(except, key) {
				all = append(all, key, "ocid1.x")
			}
		}
		return all
	}
	assert.Empty(t, onHuawei(with(oci.Table.Keys(), huawei.Table.Keys()...)...))
	huaweiKeys := huawei.Table.Keys()
	// This one would be valid on OCI, and asks for encryption.
	common := append(oci.Table.Keys(), "hawser.io/tls-secret")
	assert.Empty(t, onLB(with(huaweiKeys, common...)...))
	assert.Empty(t, onNLB(with(huaweiKeys, common...)...))

	assert.Contains(t, about("hawser.io/health-check-path", onHuawei("hawser.io/health-check-path", "/up")),
		"warning: ignored: Hawser reads it on Oracle Cloud only")
}

func TestAMisspeltFieldIsAnError(t *testing.T) {
	assert.Contains(t, about(elb+"autocreate", onHuawei(elb+"autocreate", `{"vip_addrss":"192.168.0.9"}`)), "error: unknown field; use vip_address instead")
	assert.Regexp(t, "^warning", about(elb+"autocreate", onHuawei(elb+"autocreate", `{"vip_addrss":"x","vip_address":"192.168.0.9"}`)))

	for want, data := range map[string]map[string]string{
		`loadBalancerOption.keep-ip="true": unknown field; use keep-eip instead`: {"loadBalancerOption": `{"keep-ip":true}`},
		`eip-keep="true": unknown field; use keep-eip instead`:                   {"loadBalancerOption": `{"eip-keep":true}`},
		`elb.keep-eip="true": unknown field; use keep-eip instead`:               {"loadBalancerOption": `{"kubernetes.io/elb.keep-eip":true}`},
		"use existing-resource-namespaces instead":                               {"loadBalancerOption": `{"existing-resource-namespace":["infra"]}`},
		"existing-resource-namespaces: is empty":                                 {"loadBalancerOption": `{"existing-resource-namespaces":null}`},
		"loadBalancerOptions: unknown key; use loadBalancerOption instead":       {"loadBalancerOptions": `{"keep-eip":true}`},
		`keep-eip="true": has no effect here`:                                    {"keep-eip": "true"},
		`networkingOption.keep-eip="true": has no effect here`:                   {"networkingOption": `{"keep-eip":true}`},
	} {
		defaults, findings := huawei.Table.ParseDefaults(data)
		assert.Nil(t, defaults, want)
		assert.Contains(t, fmt.Sprint(findings), want)
	}
	defaults, findings := huawei.Table.ParseDefaults(map[string]string{"notes": "ours", "loadBalancerOption": `{"colour":"blue","health-check":"on"}`})
	assert.NotNil(t, defaults)
	assert.Len(t, findings, 2)
}
