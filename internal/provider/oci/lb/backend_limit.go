package lb

import (
	"cmp"
	"strconv"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// Oracle's controller makes every node a backend, so its sets can exceed Hawser's default limit. Such sets keep their size.

// sizeTag records that size, since a set shrinks while nodes are being replaced.
const sizeTag = "hawser-backends"

// adoptedSize returns the size that the sets keep, or 0 if the Service's limit applies. nodes is the number of eligible nodes.
func (p *planner) adoptedSize(nodes int) int {
	asked, b := p.spec.Backends, p.balancer
	if asked.LimitGiven || asked.LimitInvalid || asked.Local || p.onExistingLB {
		return 0
	}
	// An invalid tag counts as none.
	size, _ := strconv.Atoi(b.Tags[sizeTag])
	_, marked := ownerOf(b)
	unrecorded := !marked || size == 0 && len(b.Tags) >= spec.MaxTags
	for _, name := range p.own.sets {
		// The mark survives a rollback to Oracle's controller, but a set that holds all nodes shows that it has been running.
		if count := len(b.Sets[name].Backends); unrecorded || count == nodes {
			size = max(size, count)
		}
	}
	if size <= asked.Limit {
		return 0
	}
	return size
}

// backendLimit is the most backends that the Service wants on a port under the policy Cluster.
func (p *planner) backendLimit(port *portPlan) int {
	if p.spec.Backends.LimitInvalid {
		return cmp.Or(len(port.set.Backends), p.spec.Backends.Limit)
	}
	return cmp.Or(p.keptSetSize, p.spec.Backends.Limit)
}

func (p *planner) recordSize(tags api.Tags) {
	if p.keptSetSize > 0 && (len(tags) < spec.MaxTags || tags[sizeTag] != "") {
		tags[sizeTag] = strconv.Itoa(p.keptSetSize)
	}
}
