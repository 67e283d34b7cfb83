package lb

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/mark"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// These names are stored on users' balancers. Every later release must read them.

const uidPattern = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`

var (
	// balancerName matches the names that Oracle's controller gives both kinds, with any LOAD_BALANCER_PREFIX.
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
	// Names carry a mark on an existing LB. On the Service's own, they are those of Oracle's controller.
	onExistingLB bool
	// former is the UID of a Service whose objects on an existing LB this one is taking.
	former string
}

func (n naming) marked(name string) string {
	return "hawser-v1_" + n.owner.UID + "_" + cloud.DigestOf(n.owner.Cluster) + "_" + name
}

// childOwner returns the Service that has marked a listener or certificate, if any.
func childOwner(name string) cloud.Owner {
	if match := markedChild.FindStringSubmatch(name); match != nil {
		return cloud.Owner{UID: match[1], Digest: match[2]}
	}
	return cloud.Owner{}
}

// unmarkedName returns the rest of a name that carries the Service's mark.
func (n naming) unmarkedName(name string) (string, bool) {
	if match := markedChild.FindStringSubmatch(name); match != nil && (match[1] == n.owner.UID || match[1] == n.former) {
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

// second asks for an alternative name, when the port's other protocol has the usual one.
func (n naming) listenerName(port spec.Port, s slot, second bool) string {
	if n.onExistingLB {
		return n.marked(plainName(port.Listener, s, second))
	}
	return plainName(port.Listener, s, second)
}

func (n naming) setName(port spec.Port, s slot, second bool) string {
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

// certificateName hashes the content, so that a renewed certificate is uploaded beside the old one.
func (n naming) certificateName(c api.Certificate) string {
	sum := sha256.Sum256([]byte(c.Chain + c.CA))
	return n.marked(hex.EncodeToString(sum[:8]))
}

// listenerSlot parses the name of one of the Service's listeners.
func (n naming) listenerSlot(name string) (slot, bool) {
	if n.onExistingLB {
		name, _ = n.unmarkedName(name)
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
	if match == nil || match[1] != cloud.DigestOf(n.owner.UID) && match[1] != cloud.DigestOf(n.former) {
		return slot{}, false
	}
	port, _ := strconv.Atoi(match[2])
	return slot{port, match[3] != ""}, true
}

// children holds the sorted names of a Service's objects on a balancer.
type children struct{ listeners, sets, certificates []string }

func childrenOf(b api.Balancer, n naming) (c children) {
	if n.onExistingLB {
		if isTakenFrom(b, n.owner.UID) {
			return c
		}
		n.former = takenBy(b, n.owner.UID)
	}
	for _, name := range sortedKeys(b.Listeners) {
		if _, ours := n.listenerSlot(name); ours {
			c.listeners = append(c.listeners, name)
		}
	}
	for _, name := range sortedKeys(b.Sets) {
		if _, ours := n.setSlot(name); ours {
			c.sets = append(c.sets, name)
		}
	}
	for _, name := range sortedKeys(b.Certificates) {
		_, ours := n.unmarkedName(name)
		if isInherited(b, name) {
			ours = !n.onExistingLB
		}
		if ours {
			c.certificates = append(c.certificates, name)
		}
	}
	return c
}
