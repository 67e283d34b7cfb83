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
func (h Holding) Names() []string {
	names := []string{strings.ToLower(h.ID)}
	for _, address := range h.Addresses {
		names = append(names, address.String())
	}
	return names
}

// NamedBy returns the id or address by which the Service names the resource, or nothing.
func (h Holding) NamedBy(service *corev1.Service) string {
	references := References(service)
	for _, name := range h.Names() {
		if slices.Contains(references, name) {
			return name
		}
	}
	return ""
}

// OtherUser returns a Service that names the resource and is not being deleted, or nil. It looks at every Service.
func (s *Snapshot) OtherUser(h Holding) *corev1.Service {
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
