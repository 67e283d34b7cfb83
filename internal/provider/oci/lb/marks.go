package lb

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/mark"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// The names and the tag in this file are stored on users' balancers. Every later release must read them.

const uidPattern = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`

var (
	// balancerName matches what Oracle's controller gives either kind, with any LOAD_BALANCER_PREFIX.
	balancerName = regexp.MustCompile(`(?:^|[-/])(` + uidPattern + `)$`)
	// oracleChild matches that controller's listeners and sets, also in the old form that ends with a Secret's name.
	oracleChild = regexp.MustCompile(`^(?i:TCP|UDP|TCP_AND_UDP|HTTP|GRPC)-(\d{1,5})(-.+)?$`)
	// Listeners, sets and certificates have no tags or description, so on an existing LB the name is the mark.
	// A set's name is limited to 32 characters.
	markedChild = regexp.MustCompile(`^hawser-v1_(` + uidPattern + `)_([0-9a-f]{12})_(.+)$`)
	markedSet   = regexp.MustCompile(`^hawser-v1_([0-9a-f]{12})_(\d{1,5})b?(_v6)?$`)
	// laterChild matches a name that a later release has marked.
	laterChild = regexp.MustCompile(`^hawser-v([2-9]|[1-9]\d+)[_-]`)
)

// oracleName is the name under which Oracle's controller looks for a Service's balancer.
func oracleName(kind api.Kind, owner cloud.Owner, prefix string) string {
	if kind == api.NLB {
		return owner.Namespace + "/" + owner.Name + "/" + owner.UID
	}
	if prefix != "" && !strings.HasSuffix(prefix, "-") {
		prefix += "-"
	}
	return prefix + owner.UID
}

func ownerOf(b api.Balancer) (cloud.Owner, bool) { return mark.OwnerOf(b.Tags) }

// hasOracleName reports whether the balancer has the name under which Oracle's controller looks for the owner's.
func (b *Balancers) hasOracleName(balancer api.Balancer, owner cloud.Owner) bool {
	return balancer.Name == oracleName(balancer.Kind, owner, b.config.LoadBalancer.NamePrefix) || balancer.Name == oracleName(balancer.Kind, owner, "")
}

func uidInName(b api.Balancer) string {
	if match := balancerName.FindStringSubmatch(b.Name); match != nil {
		return match[1]
	}
	return ""
}

// slot is the port and IP family that a listener and its backend set serve.
type slot struct {
	port int
	ipv6 bool
}

// naming makes and parses the names of one Service's listeners, backend sets and certificates.
type naming struct {
	owner cloud.Owner
	// onExistingLB is set if the Service uses a balancer that it does not own. On its own, it uses Oracle's controller's names.
	onExistingLB bool
}

func (n naming) marked(name string) string {
	return "hawser-v1_" + n.owner.UID + "_" + cloud.DigestOf(n.owner.Cluster) + "_" + name
}

// unmarked returns the rest of a name that carries the Service's mark.
func (n naming) unmarked(name string) (string, bool) {
	if match := markedChild.FindStringSubmatch(name); match != nil && match[1] == n.owner.UID {
		return match[3], true
	}
	return "", false
}

func plainName(protocol string, s slot, second bool) string {
	name := fmt.Sprint(protocol, "-", s.port)
	if second {
		name += "-2"
	}
	if s.ipv6 {
		name += "-IPv6"
	}
	return name
}

// listener and set take second if the port's other protocol already has the usual name.
func (n naming) listener(port spec.Port, s slot, second bool) string {
	if n.onExistingLB {
		return n.marked(plainName(port.Listener, s, second))
	}
	return plainName(port.Listener, s, second)
}

func (n naming) set(port spec.Port, s slot, second bool) string {
	if !n.onExistingLB {
		return plainName(port.Transport, s, second)
	}
	name := fmt.Sprint("hawser-v1_", cloud.DigestOf(n.owner.UID), "_", s.port)
	if second {
		name += "b"
	}
	if s.ipv6 {
		name += "_v6"
	}
	return name
}

// certificate hashes the content, so that a renewed certificate is uploaded beside the old one.
func (n naming) certificate(c api.Certificate) string {
	sum := sha256.Sum256([]byte(c.Chain + c.CA))
	return n.marked(hex.EncodeToString(sum[:8]))
}

// listenerSlot reports whether a listener of that name is the Service's, and what it is for.
func (n naming) listenerSlot(name string) (slot, bool) {
	if n.onExistingLB {
		name, _ = n.unmarked(name)
	}
	match := oracleChild.FindStringSubmatch(name)
	if match == nil {
		return slot{}, false
	}
	port, _ := strconv.Atoi(match[1])
	return slot{port, strings.HasSuffix(match[2], "-IPv6")}, true
}

func (n naming) setSlot(name string) (slot, bool) {
	if !n.onExistingLB {
		return n.listenerSlot(name)
	}
	match := markedSet.FindStringSubmatch(name)
	if match == nil || match[1] != cloud.DigestOf(n.owner.UID) {
		return slot{}, false
	}
	port, _ := strconv.Atoi(match[2])
	return slot{port, match[3] != ""}, true
}

// scope is the kind and the compartment that one listing covers.
type scope struct {
	kind        api.Kind
	compartment string
}

func scopeOf(b api.Balancer) scope { return scope{b.Kind, b.Compartment} }

func (s scope) key() mirror.Key { return mirror.Under(s.String()) }

// String is stored on the Service as its placement.
func (s scope) String() string { return string(s.kind) + " in " + s.compartment }

// existingSeparator and an OCID end the placement until the Service's first object shows on an existing LB.
const existingSeparator = " on "

func parsePlacement(text string) (scope, bool) {
	text, _, _ = strings.Cut(text, existingSeparator)
	kind, compartment, ok := strings.Cut(text, " in ")
	return scope{api.Kind(kind), compartment}, ok && (kind == string(api.LB) || kind == string(api.NLB))
}

// keysOf indexes a balancer by scope, by address, and by every Service that may own it or an object on it.
func keysOf(b api.Balancer) []mirror.Key {
	keys := []mirror.Key{scopeOf(b).key()}
	if b.State == api.Deleted {
		return keys
	}
	// A later release's tag may stand beside either of these.
	if owner, ok := cloud.ParseMark(b.Tags[mark.Tag]); ok {
		keys = append(keys, mirror.Owned(owner.UID), nameKey(owner))
	} else if uid := uidInName(b); uid != "" {
		keys = append(keys, mirror.Owned(uid))
	}
	for _, address := range addressesOf(b) {
		keys = append(keys, addressKey(address))
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(b.Listeners)), slices.Collect(maps.Keys(b.Certificates))) {
		if match := markedChild.FindStringSubmatch(name); match != nil {
			keys = append(keys, mirror.Owned(match[1]))
		}
	}
	for name := range b.Sets {
		if match := markedSet.FindStringSubmatch(name); match != nil {
			keys = append(keys, mirror.Owned(match[1]))
		}
	}
	return keys
}

func nameKey(owner cloud.Owner) mirror.Key {
	return mirror.Under("service " + owner.Namespace + "/" + owner.Name)
}

func addressKey(address netip.Addr) mirror.Key { return mirror.Under("address " + address.String()) }

// nameOf gives the kind and the OCID, for messages.
func nameOf(b api.Balancer) string { return b.Kind.Noun() + " " + b.ID }

func deleting(b api.Balancer) bool { return b.State == api.Deleted || b.State == api.Deleting }

func addressesOf(b api.Balancer) (addresses []netip.Addr) {
	for _, a := range b.Addresses {
		if a.IP.IsValid() {
			addresses = append(addresses, a.IP)
		}
	}
	return addresses
}
