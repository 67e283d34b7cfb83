package cloud

import (
	"net/netip"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// References returns every word by which a Service could name a cloud resource: its addresses, in their
// canonical form, and the words of its annotations' values, in lower case. The key does not matter, since a misspelt one names it too.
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
func (h OwnedResource) Names() (names []string) {
	for _, id := range append([]string{h.ID}, h.Parts...) {
		names = append(names, strings.ToLower(id))
	}
	return append(names, h.addresses()...)
}

func (h OwnedResource) addresses() (addresses []string) {
	for _, address := range h.Addresses {
		addresses = append(addresses, address.String())
	}
	return addresses
}

// answersFor reports whether the resource's addresses and parts could be the Service's.
func (h OwnedResource) answersFor(service *corev1.Service) bool {
	return h.Port == Port{} || slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return PortOf(port) == h.Port })
}

// NamedBy returns the id or address by which the Service names the resource, or nothing.
func (h OwnedResource) NamedBy(service *corev1.Service) string {
	names, references := []string{strings.ToLower(h.ID)}, References(service)
	if h.answersFor(service) {
		names = h.Names()
	}
	for _, name := range names {
		if slices.Contains(references, name) {
			return name
		}
	}
	return ""
}

// OtherUser returns a Service that names the resource and is not being deleted, or nil. It looks at every Service.
func (s *Snapshot) OtherUser(h OwnedResource) *corev1.Service {
	if s.Others == nil {
		return nil
	}
	var first *corev1.Service
	for _, other := range s.Others() {
		stays := other.DeletionTimestamp == nil && other.Spec.Type == corev1.ServiceTypeLoadBalancer
		if stays && (first == nil || other.UID < first.UID) && h.NamedBy(other) != "" {
			first = other
		}
	}
	return first
}
