package lb

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/mark"
)

// scope is the kind and the compartment that one listing covers.
type scope struct {
	kind        api.Kind
	compartment string
}

func scopeOf(b api.Balancer) scope { return scope{b.Kind, b.Compartment} }

func (s scope) key() mirror.Key { return mirror.Under(s.String()) }

// String is stored on the Service as its placement.
func (s scope) String() string { return string(s.kind) + " in " + s.compartment }

// existingSeparator appends an existing LB's OCID to the placement, until the Service has an object on that LB.
const existingSeparator = " on "

func parsePlacement(text string) (scope, bool) {
	text, _, _ = strings.Cut(text, existingSeparator)
	kind, compartment, ok := strings.Cut(text, " in ")
	return scope{api.Kind(kind), compartment}, ok && slices.Contains(api.Kinds, api.Kind(kind))
}

// keysOf indexes a balancer by scope, address, port, NSG and possible owners.
func keysOf(b api.Balancer) []mirror.Key {
	keys := []mirror.Key{scopeOf(b).key()}
	if b.State == api.Deleted {
		return keys
	}
	// Unlike ownerOf, this ignores a later release's tag, so that the Service still finds the balancer.
	if owner, ok := cloud.ParseMark(b.Tags[mark.Tag]); ok {
		keys = append(keys, mirror.Owned(owner.UID), nameKey(owner))
	} else if uid := uidInName(b); uid != "" {
		keys = append(keys, mirror.Owned(uid))
	}
	if from := notesOf(b.Tags).From; from != "" {
		keys = append(keys, formerKey(from))
	}
	for _, address := range addressesOf(b) {
		keys = append(keys, addressKey(address))
	}
	for _, name := range slices.Concat(sortedKeys(b.Listeners), sortedKeys(b.Certificates)) {
		if uid := childOwner(name).UID; uid != "" {
			keys = append(keys, mirror.Owned(uid))
		}
	}
	for name := range b.Sets {
		if match := markedSet.FindStringSubmatch(name); match != nil {
			keys = append(keys, mirror.Owned(match[1]))
		}
	}
	for name, l := range b.Listeners {
		keys = append(keys, portKey(l.Port))
		if takerOf(name, l) != "" {
			keys = append(keys, formerKey(cloud.TransferDigest(childOwner(name).UID)))
		}
	}
	for _, id := range b.Groups {
		keys = append(keys, mirror.Under(id))
	}
	return keys
}

func formerKey(digest string) mirror.Key { return mirror.Under("from " + digest) }

func portKey(port int) mirror.Key { return mirror.Under(fmt.Sprint("port ", port)) }

func nameKey(owner cloud.Owner) mirror.Key {
	return mirror.Under("service " + owner.Namespace + "/" + owner.Name)
}

func addressKey(address netip.Addr) mirror.Key { return mirror.Under("address " + address.String()) }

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
