package backends

import (
	"cmp"
	"hash/fnv"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

type candidate struct {
	node    *cloud.Node
	current bool
	rank    uint64
}

// subset picks r.Limit nodes from the zones in turn. Within a zone, current backends come first, so that a new node
// displaces none. The Service's UID orders the rest, to spread Services over nodes. The cost follows the limit, not the
// cluster's size.
func subset(zones []cloud.Zone, seed string, r Request) []*cloud.Node {
	// An even share of each zone is enough, unless one of them is short of nodes.
	picked := pickInTurn(zones, seed, r, r.Limit/len(zones)+1)
	if len(picked) < r.Limit {
		picked = pickInTurn(zones, seed, r, r.Limit)
	}
	slices.SortFunc(picked, func(a, b *cloud.Node) int { return strings.Compare(a.Name, b.Name) })
	return picked
}

// pickInTurn takes at most perZone nodes from each zone.
func pickInTurn(zones []cloud.Zone, seed string, r Request, perZone int) []*cloud.Node {
	queues := make([][]candidate, len(zones))
	for i, zone := range zones {
		queues[i] = candidates(zone, seed, r, perZone)
	}
	picked := make([]*cloud.Node, 0, r.Limit)
	var offers []candidate
	for round := 0; round < perZone && len(picked) < r.Limit; round++ {
		offers = offers[:0]
		for _, queue := range queues {
			if round < len(queue) {
				offers = append(offers, queue[round])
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
	return picked
}

// candidates returns a zone's current backends, and other nodes until there are enough. The best come first.
func candidates(zone cloud.Zone, seed string, r Request, enough int) []candidate {
	queue, seen := make([]candidate, 0, enough), make(sets.Set[*cloud.Node], enough)
	offer := func(node *cloud.Node, current bool) {
		if !seen.Has(node) && (current || !r.unconfirmed(node)) && (r.Unusable == nil || !r.Unusable(node)) {
			queue = append(queue, candidate{node, current, rank(seed, node.Name)})
		}
		seen.Insert(node)
	}
	for _, node := range r.Current {
		if zone.Holds(node) && (node.Ready || len(zone.NotReady) > 0) {
			offer(node, true)
		}
	}
	slices.SortFunc(queue, better)
	for _, nodes := range [][]*cloud.Node{zone.Ready, zone.NotReady} {
		for node := range shuffled(nodes, rank(seed, zone.Name)) {
			if len(queue) >= enough {
				break
			}
			offer(node, false)
		}
	}
	return queue
}

// shuffled visits each node once without copying the list, by a stride that is coprime to its length.
func shuffled(nodes []*cloud.Node, seed uint64) iter.Seq[*cloud.Node] {
	return func(yield func(*cloud.Node) bool) {
		n := len(nodes)
		if n == 0 {
			return
		}
		random := rand.New(rand.NewPCG(seed, 0))
		at, stride := random.IntN(n), 1+random.IntN(n)
		for gcd(stride, n) != 1 {
			stride++
		}
		for i := 0; i < n && yield(nodes[at]); i++ {
			at = (at + stride) % n
		}
	}
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func better(a, b candidate) int {
	return cmp.Or(trueFirst(a.current, b.current), trueFirst(a.node.Ready, b.node.Ready), cmp.Compare(a.rank, b.rank))
}

func trueFirst(a, b bool) int {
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
