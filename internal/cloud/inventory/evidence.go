package inventory

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

// evidenceAgePerNode keeps a large cluster's evidence longer, since it is slow to gather: 0.5 s at 5,000 Nodes.
const evidenceAgePerNode = 100 * time.Microsecond

// evidence is what the cluster's Nodes show about one listing. It is immutable once published.
type evidence struct {
	expires time.Time
	// configured is the network in the cloud-config, if any.
	configured string
	// nodesIn counts the Nodes in each network.
	nodesIn map[string]int
	// incomplete is set if a Node names a server that the listing does not show.
	incomplete bool
	anyJoining bool
	// configuredFits is set if some Node's best fit, even in a tie, runs in the configured network.
	configuredFits bool
	// chosenIn holds the networks in which a running server has a guessed Node's name and is its only best fit.
	chosenIn sets.Set[string]
	// home holds the networks in which a Node may be matched by name or address. Empty allows all.
	home sets.Set[string]
	// uuidIsID says for each instance type whether its Nodes have their server's id as their system UUID.
	uuidIsID    map[string]bool
	anyUUIDIsID bool
	claims      map[*cloud.Server][]claim
}

// claim is a Node that has a server, or would take it.
type claim struct {
	node *cloud.Node
	fit  fit
}

// SetCluster sets the source of the cluster's Nodes, which show its network and which servers are taken.
func (inv *Inventory) SetCluster(nodes func() []cloud.Node) { inv.cluster.Store(&nodes) }

func (inv *Inventory) evidenceFor(x *index) *evidence {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.evidence == nil || !time.Now().Before(x.evidence.expires) {
		var nodes []cloud.Node
		if list := inv.cluster.Load(); list != nil {
			nodes = (*list)()
		}
		x.evidence = inv.gatherEvidence(x, nodes)
	}
	return x.evidence
}

func (inv *Inventory) gatherEvidence(x *index, nodes []cloud.Node) *evidence {
	e := &evidence{
		configured: x.home.ID, nodesIn: map[string]int{}, chosenIn: sets.New[string](),
		uuidIsID: map[string]bool{}, claims: make(map[*cloud.Server][]claim, len(nodes)),
	}
	// certain holds the networks of the Nodes whose system UUID or server-id annotation names their server.
	certain := sets.New[string]()
	// guessedIn counts unverified guesses by network. They count only if no other Node shows a network.
	guessedIn := map[string]int{}
	// anyMatched is set if a Node names a server, or has a record of one.
	anyMatched := false
	guesses := 0
	for i := range nodes {
		node := &nodes[i]
		if inv.Outside(*node) {
			continue
		}
		e.anyJoining = e.anyJoining || node.Uninitialized
		id, named := inv.namedID(x, *node)
		if !named {
			server := e.addGuess(node, x.candidates(*node))
			if server == nil || isNew(*node) {
				continue
			}
			guesses++
			anyMatched = anyMatched || sameMachine(*node)
			if node.ProviderID != "" && x.hasNameAndAddress(server, *node) {
				e.nodesIn[networkOf(server)]++
			} else {
				guessedIn[networkOf(server)]++
			}
			continue
		}
		e.incomplete = e.incomplete || !x.lists(id)
		server := inv.existing(x, id)
		if server == nil {
			continue
		}
		anyMatched = true
		e.claims[server] = append(e.claims[server], claim{node, fitsID})
		e.nodesIn[networkOf(server)]++
		switch {
		case node.SystemUUID == id:
			e.uuidIsID[server.Type] = true
			e.anyUUIDIsID = true
			certain.Insert(networkOf(server))
		case node.ServerID == id:
			certain.Insert(networkOf(server))
			if node.SystemUUID != "" && !e.uuidIsID[server.Type] {
				e.uuidIsID[server.Type] = false
			}
		}
	}
	if len(e.nodesIn) == 0 {
		e.nodesIn = guessedIn
	}
	delete(e.nodesIn, "")
	// One guess must not outvote the cloud-config while another Node has yet to show its network.
	if guesses == 1 && e.anyJoining && !anyMatched && e.configured != "" && e.nodesIn[e.configured] == 0 {
		clear(e.nodesIn)
	}
	e.home = e.homeNetworks(certain.Delete(""))
	e.expires = time.Now().Add(time.Duration(len(nodes)) * evidenceAgePerNode)
	return e
}

// addGuess records a Node that names no server, and returns its best fit or nil.
func (e *evidence) addGuess(node *cloud.Node, candidates []candidate) *cloud.Server {
	// A dead Node must not keep its replacement from getting the server.
	if len(candidates) == 0 || !node.Ready && !node.Uninitialized {
		return nil
	}
	best := candidates[0]
	inConfigured := func(c candidate) bool { return hasInterfaceIn(c.Server, e.configured) }
	e.configuredFits = e.configuredFits || slices.ContainsFunc(candidates, func(c candidate) bool {
		return c.fit == best.fit && c.Power == cloud.Running && inConfigured(c)
	})
	if len(candidates) > 1 && candidates[1].fit == best.fit {
		return nil
	}
	// A VLAN address may also be that of an unrelated server in another network, which must not outvote the configured network.
	if best.fit != fitsBoth && !inConfigured(best) && slices.ContainsFunc(candidates, inConfigured) {
		return nil
	}
	if best.fit != fitsAddress && best.Power == cloud.Running {
		e.chosenIn.Insert(networkOf(best.Server))
	}
	e.claims[best.Server] = append(e.claims[best.Server], claim{node, best.fit})
	return best.Server
}

// homeNetworks goes by the Nodes, since the configured network is often wrong. It counts only if it has a Node, or no
// network has one.
func (e *evidence) homeNetworks(certain sets.Set[string]) sets.Set[string] {
	home := certain
	if e.nodesIn[e.configured] > 0 {
		home = sets.New(e.configured)
	} else if e.configured != "" && len(e.nodesIn) == 0 {
		home.Insert(e.configured)
	}
	most := slices.Max(append(slices.Collect(maps.Values(e.nodesIn)), 0))
	for network := range home {
		// In a tie, a Node that was matched wrongly would vouch for its own network.
		if e.nodesIn[network] == most {
			return home
		}
	}
	for network, count := range e.nodesIn {
		if count == most {
			home.Insert(network)
		}
	}
	return home
}

func (e *evidence) atHome(server *cloud.Server) bool {
	return slices.ContainsFunc(server.NICs, func(nic cloud.NIC) bool { return e.home.Has(nic.Network) })
}

// elsewhere reports whether the server is known to be in none of the cluster's networks.
func (e *evidence) elsewhere(server *cloud.Server) bool {
	return len(e.home) > 0 && networkOf(server) != "" && !e.atHome(server)
}

// nearNodes reports whether the server is in a home network that already has a Node.
func (e *evidence) nearNodes(server *cloud.Server) bool {
	return slices.ContainsFunc(server.NICs, func(nic cloud.NIC) bool { return e.home.Has(nic.Network) && e.nodesIn[nic.Network] > 0 })
}

// expectsID reports whether other Nodes show that a Node on this type of server has the server's id as its system UUID.
// No cloud promises that, and bare metal may differ from virtual machines.
func (e *evidence) expectsID(instanceType string) bool {
	if isID, seen := e.uuidIsID[instanceType]; seen {
		return isID
	}
	return e.anyUUIDIsID
}

// otherMachineOn returns a Node of another machine that has at least as good a claim to the server, or nil.
func (e *evidence) otherMachineOn(c candidate, node cloud.Node) *cloud.Node {
	// An earlier Node of this machine may record the match, even if another machine has taken that Node over since.
	known := cloud.Match{ServerID: c.ID, SystemUUID: node.SystemUUID}
	if slices.ContainsFunc(e.claims[c.Server], func(other claim) bool { return other.node.Match == known }) {
		return nil
	}
	for _, other := range e.claims[c.Server] {
		newcomer := other.node.Uninitialized && !node.Uninitialized && other.fit != fitsID
		if other.node.Name == node.Name || other.fit < c.fit || newcomer {
			continue
		}
		// A machine that registers under a new name leaves its old Node behind, which then turns NotReady.
		differs := other.node.Ready
		if other.node.SystemUUID != "" && node.SystemUUID != "" {
			differs = other.node.SystemUUID != node.SystemUUID
		}
		if differs {
			return other.node
		}
	}
	return nil
}

// CheckHomeNetwork returns an error if the cloud-config's network holds none of the cluster's servers. It makes no call.
func (inv *Inventory) CheckHomeNetwork() error {
	x := inv.latest.Load()
	if x == nil || x.home.Setting == "" {
		return nil
	}
	e := inv.evidenceFor(x)
	for server := range e.claims {
		if hasInterfaceIn(server, x.home.ID) {
			return nil
		}
	}
	if len(e.nodesIn) == 0 {
		return nil
	}
	return fmt.Errorf("%s holds none of the cluster's servers; set it to their network, %s",
		x.home.Setting, cloud.Summarize(slices.Sorted(maps.Keys(e.nodesIn))))
}
