package cloud

import (
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// OwnedResource is a cloud resource that carries the mark of one of this cluster's Services.
type OwnedResource struct {
	// Owner always has the UID. Its name may be missing or cut short.
	Owner Owner  `json:"-"`
	Kind  string `json:"kind"`
	ID    string `json:"id"`
	// Created is zero where the cloud does not say.
	Created   time.Time    `json:"created,omitzero"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Port is set if other Services share the addresses, as on a NAT gateway.
	Port Port `json:"-"`
	// Parts are the ids of attached resources, such as its public address.
	Parts    []string     `json:"-"`
	Backends []netip.Addr `json:"-"`
	Transfer Transfer     `json:"-"`
}

// References returns every word by which a Service could name a cloud resource: its addresses in canonical form,
// and the words of its annotation values in lower case. All annotations count, since a key may be misspelt.
func References(service *corev1.Service) []string {
	words := append([]string{service.Spec.LoadBalancerIP}, service.Spec.ExternalIPs...)
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		words = append(words, ingress.IP)
	}
	for _, value := range service.Annotations {
		words = append(words, strings.FieldsFunc(strings.ToLower(value), separatesWords)...)
	}
	for i, word := range words {
		if address, err := netip.ParseAddr(strings.TrimSpace(word)); err == nil {
			words[i] = address.String()
		}
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

func separatesWords(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".:-_", r)
}

// Names returns the words by which a Service could name the resource, in the form of [References].
func (r OwnedResource) Names() (names []string) {
	for _, id := range append([]string{r.ID}, r.Parts...) {
		names = append(names, strings.ToLower(id))
	}
	return append(names, r.addresses()...)
}

func (r OwnedResource) addresses() (addresses []string) {
	for _, address := range r.Addresses {
		addresses = append(addresses, address.String())
	}
	return addresses
}

// couldServe is false if the resource is one port at a shared address, and the Service lacks that port.
func (r OwnedResource) couldServe(service *corev1.Service) bool {
	return r.Port == Port{} || slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return PortOf(port) == r.Port })
}

// NamedBy returns the id or address by which the Service names the resource, or "".
func (r OwnedResource) NamedBy(service *corev1.Service) string {
	names, references := []string{strings.ToLower(r.ID)}, References(service)
	if r.couldServe(service) {
		names = r.Names()
	}
	for _, name := range names {
		if slices.Contains(references, name) {
			return name
		}
	}
	return ""
}

// OtherUser returns a Service that names the resource and is not being deleted, or nil. It looks at every Service.
func (s *Snapshot) OtherUser(r OwnedResource) *corev1.Service {
	if s.Others == nil {
		return nil
	}
	var first *corev1.Service
	for _, other := range s.Others() {
		stays := other.DeletionTimestamp == nil && other.Spec.Type == corev1.ServiceTypeLoadBalancer
		if stays && (first == nil || other.UID < first.UID) && r.NamedBy(other) != "" {
			first = other
		}
	}
	return first
}
