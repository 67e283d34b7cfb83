package huawei_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// notReady settles a Service, and checks that its verdict is false and says these things.
func notReady(t *testing.T, s *rig.Service, messages ...string) {
	t.Helper()
	s.Settle()
	verdict := s.Readiness()
	require.False(t, verdict.Ready, messages)
	for _, message := range messages {
		require.Contains(t, verdict.Message, message)
	}
}

func ready(t *testing.T, s *rig.Service) {
	t.Helper()
	verdict := s.Readiness()
	require.True(t, verdict.Ready, verdict.Message)
}

func failsCheck(t *testing.T, r *rig.Rig, s *rig.Service) {
	t.Helper()
	findings, _ := spec.Check(s.Service, r.Defaults)
	require.True(t, setting.HasError(findings), "%v gives %v", s.Annotations, findings)
}

func TestDNATSlips(t *testing.T) {
	t.Run("a gateway without the class builds nothing", func(t *testing.T) {
		r := newNATRig(t)
		s := r.forwarded("web").Unannotate("elb.class")
		refused(r.Rig, s, "InvalidSetting: kubernetes.io/natgateway.id")
		failsCheck(t, r.Rig, s)
	})
	for key, value := range map[string]string{manageGroup: "ture", manageGroup + "s": "true"} {
		t.Run("the group stays beside "+key, func(t *testing.T) {
			r := newNATRig(t)
			tighten(r.Rig)
			s := r.forwarded("web").Annotate(manageGroup, "true")
			s.Endpoints[0].Node = "a-1"
			s.Converge()
			r.Restart()
			notReady(t, s.Unannotate(manageGroup).Annotate(key, value), key)
			s.Serves("a-1")
			r.Node("a-1").Ready = false
			s.Settle()
			s.Serves("a-2")
		})
	}
}

func TestHalfAPairKeepsTLS(t *testing.T) {
	r := rig.New(t, slowSeconds)
	id, certificate := addCertificate(r, "shop.example")
	r.Secrets["shop"] = tlsSecret(certificate)
	for key, value := range map[string]string{"elb.cert-id": id, "hawser.io/tls-secret": "shop"} {
		s := r.Service("web", key, value, "elb.protocol-port", "https:80")
		s.Converge()
		refused(r, s.Annotate("elb.protocol-port", "http:80"), "InvalidSetting", key)
		failsCheck(t, r, s)
		r.InternetClient().Trusting(certificate).Answer(traffic.HTTPS, s.At(80))
	}
	refused(r, r.Service("no-protocol", "elb.cert-id", id), "InvalidSetting")
	refused(r, r.Service("only-sni", "elb.tls-certificate-ids", id), "InvalidSetting")
}

func TestHalfAPairKeepsTheAccessList(t *testing.T) {
	r := rig.New(t)
	refused(r, r.Service("new", "elb.acl-type", "white"), "InvalidSetting")
	s := r.Service("web", "elb.acl-id", addIPGroup(r, officeRange), "elb.acl-status", "on", "elb.acl-type", "white")
	s.Converge()
	refused(r, s.Annotate("elb.acl-id", ""), "InvalidSetting")
	r.InternetClient().IsRefused(traffic.HTTP, s.At(80))
}

func TestNoRangeIsAddedWhileAProtectionIsNotInForce(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web")
	s.Spec.LoadBalancerSourceRanges = []string{officeRange}
	s.Converge()
	s.Spec.LoadBalancerSourceRanges = []string{office + "/32", partnerRange}
	notReady(t, s.Annotate("elb.client-ca-cert-id", "some-ca"))
	from(r, office).Answer(traffic.HTTP, s.At(80))
	from(r, "198.51.100.8").IsRefused(traffic.HTTP, s.At(80))
	from(r, partner).IsRefused(traffic.HTTP, s.At(80))

	s.Spec.LoadBalancerSourceRanges = []string{partnerRange}
	s.Settle()
	from(r, office).IsRefused(traffic.HTTP, s.At(80))
	s.Unannotate("elb.client-ca-cert-id").Converge()
	from(r, partner).Answer(traffic.HTTP, s.At(80))
}

func TestFieldDroppedSilently(t *testing.T) {
	t.Run("edits of the EIP", func(t *testing.T) {
		r := rig.New(t)
		const option = `{"bandwidth_size":5,"charge_mode":%q,"bandwidth_name":%q}`
		s := r.Service("web", newEIP, fmt.Sprintf(option, "traffic", "mine"))
		s.Converge()
		s.Annotate(newEIP, fmt.Sprintf(option, "bandwidth", "mine")).Converge()
		require.Equal(t, "bandwidth", s.Balancer().EIP.Bandwidth.ChargeMode)
		notReady(t, s.Annotate(newEIP, fmt.Sprintf(option, "traffic", "other")), "bandwidth name")
		s.Annotate(newEIP, fmt.Sprintf(option, "traffic", "mine")).Converge()
	})
	t.Run("edits of a shared bandwidth", func(t *testing.T) {
		r := rig.New(t)
		first, second := addSharedBandwidth(r), addSharedBandwidth(r)
		const option = `{"share_type":"WHOLE","share_id":%q}`
		s := r.Service("web", newEIP, fmt.Sprintf(option, first), "hawser.io/ipv6-bandwidth-id", first)
		s.Spec.IPFamilies = dualStack
		s.Converge()
		notReady(t, s.Annotate(newEIP, fmt.Sprintf(option, second), "hawser.io/ipv6-bandwidth-id", second), "shared bandwidth "+first, "ipv6-bandwidth-id")
	})
	t.Run("a new name", func(t *testing.T) {
		s := rig.New(t).Service("web", "elb.autocreate", `{"type":"inner"}`)
		s.Converge()
		s.Annotate("elb.autocreate", `{"name":"front"}`).Converge()
		require.Equal(t, "front", s.Balancer().Name)
	})
	t.Run("a load balancer that exists", func(t *testing.T) {
		r := rig.New(t)
		s := r.Service("web", "elb.id", addBalancer(r, inSubnet(r)), "elb.availability-zones", r.Cloud.Zones()[2])
		require.Contains(t, rig.Messages(s.Settle()), "IgnoredSetting: kubernetes.io/elb.availability-zones")
		ready(t, s)
	})
	for want, annotations := range map[string][]string{
		"expected_codes":      {"elb.class", "shared", "elb.health-check-option", `{"protocol":"HTTP","expected_codes":"204"}`},
		"path":                {"elb.health-check-option", `{"protocol":"TCP","path":"/ready"}`},
		"health-check-option": {"elb.health-check-flag", "off", "elb.health-check-option", `{"delay":9}`},
		"share_id":            {newEIP, `{"bandwidth_size":5,"share_id":"some"}`},
		"bandwidth_size":      {newEIP, `{"share_type":"WHOLE","share_id":"some","bandwidth_size":5}`},
		"type is not public":  {"elb.autocreate", `{"bandwidth_size":5}`},
		"elb.subnet-id":       {"elb.subnet-id", "one", "elb.autocreate", `{"vip_subnet_cidr_id":"another"}`},
		"cookie_name":         {"elb.protocol-port", "http:80", "elb.session-affinity-flag", "on", "elb.session-affinity-option", `{"cookie_name":"id"}`},
		"persistence_timeout": {"elb.protocol-port", "http:80", "elb.session-affinity-flag", "on", "elb.session-affinity-option", `{"type":"APP_COOKIE","cookie_name":"id","persistence_timeout":5}`},
		"adaptive-weight":     {"elb.lb-algorithm", "SOURCE_IP", "elb.adaptive-weight", "true"},
		"max-backends":        {"hawser.io/backends", "pod-hosts", "hawser.io/max-backends", "2"},
		"drain-enable":        {"elb.protocol-port", "http:80", "elb.connection-drain-enable", "true"},
		"transparent":         {"elb.protocol-port", "http:80", "elb.enable-transparent-client-ip", "true"},
		"pass-through":        {"elb.protocol-port", "http:80", "elb.pass-through", "false"},
		"ipv6-bandwidth-id":   {"hawser.io/ipv6-bandwidth-id", "some"},
		"acl-status":          {"elb.acl-status", "off"},
	} {
		t.Run(want, func(t *testing.T) {
			s := new(rig.Cluster).Service("web", annotations...)
			findings, _ := spec.Check(s.Service, nil)
			require.Contains(t, fmt.Sprint(findings), want)
			require.False(t, setting.HasError(findings), findings)
		})
	}
}

var dualStack = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}

func addSharedBandwidth(r *rig.Rig) string {
	r.T.Helper()
	bandwidth, err := r.Cloud.AddSharedBandwidth("company", 100)
	require.NoError(r.T, err)
	return bandwidth.ID
}

func TestATypoInThePauseHoldsADeletion(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web")
	s.Converge()
	s.Annotate("hawser.io/pasued", "true").MarkDeleted()
	refused(r, s, "hawser.io/pasued")
	s.Unannotate("hawser.io/pasued")
}

func TestAnUnknownKeyThatSpeaksOfKeepingReleasesNothing(t *testing.T) {
	for key, kept := range map[string]int{"elb.retain-eip": 1, "elb.keep-public-ip": 1, "elb.preserve-address": 1, "elb.instance-retain-policy": 2} {
		t.Run(key, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web", newEIP, rig.PublicIP)
			s.Converge()
			notReady(t, s.Annotate(key, "true"), key)
			s.Delete()
			require.Len(t, r.Cloud.State().EIPs, 1)
			r.Kept = kept
		})
	}
}

func TestRangesNarrowTheGroupOfADNATService(t *testing.T) {
	r := newNATRig(t)
	tighten(r.Rig)
	s := r.forwarded("web").Annotate(manageGroup, "true")
	s.Endpoints[0].Node = "a-1"
	s.Converge()
	s.Spec.LoadBalancerSourceRanges = []string{officeRange}
	notReady(t, s, "cannot filter clients")
	from(r.Rig, office).Answer(traffic.HTTP, s.At(80))
	from(r.Rig, partner).IsRefused(traffic.HTTP, s.At(80))
	s.Spec.LoadBalancerSourceRanges = nil
	s.Converge()
	from(r.Rig, partner).Answer(traffic.HTTP, s.At(80))
}
