package backends

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
)

type candidate struct {
	node    *cloud.Node
	current bool
	rank    uint64
}

// subset picks r.Limit nodes, taking them from the zones in turn. Within a zone, current backends come
// first, so that a new node moves nobody; the rest are ranked by a hash with the Service's UID, so
// that different Services spread over different nodes.
func subset(nodes []*cloud.Node, seed string, r Request) []*cloud.Node {
	zones := map[string][]candidate{}
	for _, node := range nodes {
		if r.Unusable == nil || !r.Unusable(node) {
			zones[node.Zone] = append(zones[node.Zone], candidate{node, r.Current != nil && r.Current(node), rank(seed, node.Name)})
		}
	}
	if len(zones) == 0 {
		return nodes[:r.Limit]
	}
	for _, candidates := range zones {
		slices.SortFunc(candidates, better)
	}
	var picked []*cloud.Node
	for round := 0; len(picked) < r.Limit; round++ {
		var offers []candidate
		for candidates := range maps.Values(zones) {
			if round < len(candidates) {
				offers = append(offers, candidates[round])
			}
		}
		if len(offers) == 0 {
			break
		}
		slices.SortFunc(offers, better)
		for _, c := range offers[:min(len(offers), r.Limit-len(picked))] {
			picked = append(picked, c.node)
		}
	}
	slices.SortFunc(picked, func(a, b *cloud.Node) int { return strings.Compare(a.Name, b.Name) })
	return picked
}

func better(a, b candidate) int {
	return cmp.Or(first(a.current, b.current), first(a.node.Ready, b.node.Ready), cmp.Compare(a.rank, b.rank))
}

func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func rank(seed, name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	// The seed goes last because FNV barely mixes its final bytes, which are all that node names differ in.
	h.Write([]byte(seed))
	return h.Sum64()
}
