package config

import (
	"fmt"
	"os"

	"hawser.io/hawser/internal/setting"
)

// Mode says which rules Hawser writes into security lists.
type Mode string

// The modes, spelt as in the file.
const (
	// ModeAll is ModeFrontend and ModeBackend together.
	ModeAll Mode = "All"
	// ModeFrontend lets clients reach the listeners.
	ModeFrontend Mode = "Frontend"
	// ModeBackend lets the load balancer reach the nodes.
	ModeBackend Mode = "Backend"
	// ModeNone leaves the lists alone.
	ModeNone Mode = "None"
)

// Modes parses a Mode in any letter case.
var Modes = setting.Enum(ModeAll, ModeFrontend, ModeBackend, ModeNone)

// LoadBalancer holds the defaults for Services' annotations.
type LoadBalancer struct {
	// Disabled leaves Services to another controller. The other fields are then defaults.
	Disabled         bool
	Subnet1, Subnet2 string
	// Mode is for LBs, and NLBMode for NLBs. Both are always set.
	Mode, NLBMode Mode
	// SecurityLists maps a subnet to the list to edit.
	SecurityLists map[string]string
	// NamePrefix is LOAD_BALANCER_PREFIX, which may end in a dash.
	NamePrefix   string
	FreeformTags map[string]string
	// DefinedTags is keyed by namespace and key.
	DefinedTags map[string]map[string]string
	// SharedSecretNamespaces are those whose TLS Secrets any Service may name.
	SharedSecretNamespaces []string
	// ExistingResourceNamespaces, unless nil, are the only ones whose Services may name existing cloud resources.
	ExistingResourceNamespaces []string
}

// DefaultLoadBalancer applies if the file has no loadBalancer block.
func DefaultLoadBalancer() LoadBalancer { return LoadBalancer{Mode: ModeAll, NLBMode: ModeNone} }

func (s *source) loadBalancer() LoadBalancer {
	lb := DefaultLoadBalancer()
	lb.Disabled = s.boolean(s.get("loadBalancer.disabled"))
	if lb.Disabled {
		return lb
	}
	mode, off := s.get("loadBalancer.securityListManagementMode"), s.get("loadBalancer.disableSecurityListManagement")
	disabled := s.boolean(off)
	if disabled {
		lb.Mode = ModeNone
	}
	lb.Mode = typed(s, mode, Modes, lb.Mode)
	if disabled && lb.Mode != ModeNone {
		s.Warn("%s is ignored: loadBalancer.securityListManagementMode replaces it, and is %s", off.place, lb.Mode)
	}
	lb.NLBMode = typed(s, s.get("loadBalancer.nlbSecurityListManagementMode"), Modes, ModeNone)
	lb.Subnet1, lb.Subnet2 = s.ocid(s.get("loadBalancer.subnet1"), "subnet"), s.ocid(s.get("loadBalancer.subnet2"), "subnet")
	lb.SecurityLists = s.securityLists()
	lb.SharedSecretNamespaces = s.namespaces(s.get("loadBalancer.sharedSecretNamespaces"))
	lb.ExistingResourceNamespaces = s.namespaces(s.get("loadBalancer.existingResourceNamespaces"))
	lb.NamePrefix = os.Getenv("LOAD_BALANCER_PREFIX")
	lb.FreeformTags = mapOf(s, s.get("tags.loadBalancer.freeform"), s.tag)
	lb.DefinedTags = mapOf(s, s.get("tags.loadBalancer.defined"), func(namespace value) map[string]string { return mapOf(s, namespace, s.tag) })
	return lb
}

// namespaces takes a YAML list or comma-separated text. It returns nil only for an absent or null key.
func (s *source) namespaces(v value) []string {
	if v.node == nil {
		return nil
	}
	patterns := []string{}
	for _, item := range v.items() {
		patterns = append(patterns, typed(s, item, setting.Namespaces, nil)...)
	}
	return patterns
}

func (s *source) securityLists() map[string]string {
	block := s.get("loadBalancer.securityLists")
	var lists map[string]string
	for _, m := range s.members(block) {
		subnet, list := newValue("", m.key), newValue("", m.value)
		// Only warn: Oracle's controller accepts anything here, such as a template's placeholders.
		if !isOCID(subnet.text, "subnet") || !isOCID(list.text, "securitylist") {
			s.Warn("line %d: the entry %s: %s of loadBalancer.securityLists is ignored: write a subnet's OCID, a colon and a security list's OCID",
				m.key.Line, subnet.shown(), list.shown())
			continue
		}
		if lists == nil {
			lists = map[string]string{}
		}
		lists[subnet.text] = list.text
	}
	return lists
}

func mapOf[T any](s *source, block value, read func(value) T) map[string]T {
	members := s.members(block)
	if len(members) == 0 {
		return nil
	}
	items := make(map[string]T, len(members))
	for _, m := range members {
		key := newValue("", m.key)
		items[key.text] = read(newValue(fmt.Sprintf("line %d: the tag %s", m.key.Line, key.shown()), m.value))
	}
	return items
}

// tag takes a number or a boolean as it is written: 007 stays 007.
func (s *source) tag(v value) string {
	if v.nested() {
		s.invalid(v, "a single value")
	}
	return v.verbatim()
}
