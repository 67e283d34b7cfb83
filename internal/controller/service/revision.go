package service

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/setting"
)

// revision identifies what a Service asks for, in place of the metadata.generation that Services lack.
// A true condition names its revision, so an edit shows even after a restart and while the cloud is down.
type revision struct {
	// service is a digest of the spec and annotations.
	service string
	// Digests of the Secrets and ConfigMaps that it names, and of the cluster-wide defaults, each empty while unknown.
	certificates, defaults string
}

var revisionPattern = regexp.MustCompile(` Revision: ([0-9a-f]+)-([0-9a-f]+)-([0-9a-f]+)\.$`)

func (r revision) String() string {
	return fmt.Sprintf(" Revision: %s-%s-%s.", r.service, r.certificates, r.defaults)
}

func recordedIn(s *corev1.Service) (r revision, found bool) {
	if condition := conditionOf(s); condition != nil {
		if match := revisionPattern.FindStringSubmatch(condition.Message); match != nil {
			return revision{match[1], match[2], match[3]}, true
		}
	}
	return revision{}, false
}

// editedSince reports whether the Service or its certificates have changed since the condition turned true.
func (r revision) editedSince(s *corev1.Service) bool {
	recorded, found := recordedIn(s)
	return found && (recorded.service != r.service || r.certificates != "" && recorded.certificates != r.certificates)
}

// appliedTo reports whether the Service is ready at this revision.
func (r revision) appliedTo(s *corev1.Service) bool {
	recorded, found := recordedIn(s)
	otherDefaults := found && r.defaults != "" && recorded.defaults != r.defaults
	return isReady(s) && !r.editedSince(s) && !otherDefaults
}

func revisionOf(v *view.View, snapshot *cloud.Snapshot) revision {
	r := revision{service: serviceDigest(v, snapshot.Service), certificates: certificatesDigest(snapshot.Secrets, snapshot.ConfigMaps)}
	if snapshot.Defaults != nil {
		r.defaults = digest(fmt.Append(nil, snapshot.Defaults.Effective()))
	}
	return r
}

// serviceDigest leaves out what has no bearing on the load balancer, such as the selector and other tools' annotations.
func serviceDigest(v *view.View, service *corev1.Service) string {
	s := service.Spec
	asked := fmt.Appendln(nil, s.LoadBalancerSourceRanges, s.LoadBalancerIP, s.IPFamilies, ptr.Deref(s.IPFamilyPolicy, ""),
		s.ExternalTrafficPolicy, s.HealthCheckNodePort, ptr.Deref(s.AllocateLoadBalancerNodePorts, true), s.SessionAffinity)
	if config := s.SessionAffinityConfig; config != nil && config.ClientIP != nil {
		asked = fmt.Appendln(asked, ptr.Deref(config.ClientIP.TimeoutSeconds, 0))
	}
	for _, port := range s.Ports {
		asked = fmt.Appendln(asked, port.Name, port.Protocol, port.Port, port.NodePort, port.TargetPort.String())
	}
	annotations := service.Annotations
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if key != setting.PausedKey && (len(annotations) > setting.MaxKeys || v.Traits.Settings.Reads(key)) {
			asked = fmt.Appendf(asked, "%q %q\n", key, annotations[key])
		}
	}
	return digest(asked)
}

// certificatesDigest leaves out the private keys, since the digest is public. A new key comes with a new certificate.
func certificatesDigest(secrets map[string]cloud.Secret, configMaps map[string]cloud.ConfigMap) string {
	var certificates []byte
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		data := secrets[name].Data
		certificates = slices.Concat(certificates, data[corev1.TLSCertKey], data[corev1.ServiceAccountRootCAKey])
	}
	for _, name := range slices.Sorted(maps.Keys(configMaps)) {
		// fmt prints a map in the order of its keys.
		certificates = fmt.Appendf(certificates, "%q", configMaps[name].Data)
	}
	return digest(certificates)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:5])
}
