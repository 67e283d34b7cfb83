package inventory

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
)

func configured(network string) cloud.HomeNetwork {
	return cloud.HomeNetwork{Setting: "id = " + network, ID: network}
}

func with(s *cloud.Server, change func(*cloud.Server)) *cloud.Server {
	change(s)
	return s
}

func stopped(s *cloud.Server) { s.Power = cloud.Stopped }

// withDuplicates has repeated names and addresses, in the cluster's network and in another.
func withDuplicates() *project {
	return &project{home: configured("home"), listed: []*cloud.Server{
		server("m", "master", "home", "10.0.0.1"),
		server("a", "node-1", "home", "10.0.1.1"), server("b", "node-10", "home", "10.0.1.10"),
		server("c", "twin", "home", "10.0.1.3"), server("d", "twin", "home", "10.0.1.4"),
		server("e", "node-1", "away", "10.0.1.10"), server("f", "Database", "away", "10.0.7.7"),
		server("g", "odd", "home", "127.0.1.1"),
		{ID: "h", Name: "public", NICs: []cloud.NIC{{Network: "home", Floating: ips("203.0.113.9")}}},
		with(server("i", "halted", "home", "10.0.1.9"), stopped),
		with(server("j", "reborn", "home", "10.0.1.11"), stopped), server("k", "reborn", "home", "10.0.1.12"),
		with(server("l", "metal", "home", "10.0.1.13"), func(s *cloud.Server) { s.Type = "physical" }),
		with(server("n", "metal-2", "home", "10.0.1.14"), func(s *cloud.Server) { s.Type = "physical" }),
		server("o", "Upper", "home", "10.0.1.15"),
		server("p", "ecs-7", "far", "10.1.0.1"),
		{ID: "q", Name: "unplugged"},
		{ID: "z", Power: cloud.Gone},
	}}
}

var (
	// master shows the cluster's network, and nothing of its system UUIDs.
	master = cloud.Node{Name: "master", ProviderID: "test://m", Ready: true}
	// masterByUUID also shows that a system UUID is the server's id.
	masterByUUID = cloud.Node{Name: "master", ProviderID: "test://m", SystemUUID: "m", Ready: true}
)

type matchCase struct {
	node   cloud.Node
	others []cloud.Node
	// want is a server's id. With err, it is a part of that error's text.
	want string
	err  error
}

func (c matchCase) inventory(p *project) *Inventory {
	inv := New(p)
	others := c.others
	if others == nil {
		others = []cloud.Node{master}
	}
	inv.SetCluster(func() []cloud.Node { return append(slices.Clone(others), c.node) })
	return inv
}

func (c matchCase) check(t *testing.T, got *cloud.Server, err error) {
	t.Helper()
	if c.err != nil {
		require.ErrorIs(t, err, c.err)
		assert.ErrorContains(t, err, c.want)
		return
	}
	require.NoError(t, err)
	assert.Equal(t, c.want, got.ID)
}

func (c matchCase) identifyNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c.node.Uninitialized = true
		got, err := c.inventory(withDuplicates()).Identify(t.Context(), c.node)
		c.check(t, got, err)
	})
}

func TestMatchingANewNode(t *testing.T) {
	byUUID := []cloud.Node{masterByUUID}
	metal := cloud.Node{Name: "metal", ProviderID: "test://l", SystemUUID: "board-1", ServerID: "l"}
	for name, c := range map[string]matchCase{
		"providerID beats the name":           {node: cloud.Node{Name: "node-10", ProviderID: "test://a"}, want: "a"},
		"providerID beats all other evidence": {node: cloud.Node{Name: "x", ProviderID: "test://f", SystemUUID: "u"}, others: byUUID, want: "f"},
		"dead providerID has no fallback": {node: cloud.Node{Name: "node-10", ProviderID: "test://x"},
			err: ErrNoServer, want: "server x does not exist"},
		"providerID against UUID": {node: cloud.Node{Name: "x", ProviderID: "test://a", SystemUUID: "b"},
			err: ErrMismatch, want: "correct the kubelet's --provider-id"},
		"a distribution's providerID": {node: cloud.Node{Name: "node-10", ProviderID: "k3s://node-10"}, want: "b"},
		"another cloud's providerID":  {node: cloud.Node{Name: "node-10", ProviderID: "AWS:///eu-west-1a/i-1"}, err: ErrOutside},
		"the label": {node: cloud.Node{Name: "node-10", SystemUUID: "b", Labels: map[string]string{cloud.ManagedLabel: "False"}},
			err: ErrOutside},
		"a mistyped label":             {node: cloud.Node{Name: "node-10", Labels: map[string]string{cloud.ManagedLabel: "flase"}}, err: ErrOutside},
		"the annotation":               {node: cloud.Node{Name: "x", ProviderID: "k3s://x", ServerID: "f"}, want: "f"},
		"UUID beats the network":       {node: cloud.Node{Name: "node-1", SystemUUID: "e"}, want: "e"},
		"same name in another network": {node: cloud.Node{Name: "node-1"}, want: "a"},
		"only in another network":      {node: cloud.Node{Name: "database"}, err: ErrMismatch, want: "in the network away, and the cluster in home"},
		"address in another network": {node: cloud.Node{Name: "office", NodeIPs: ips("10.0.7.7")},
			err: ErrMismatch, want: "kubectl label node office hawser.io/managed=false"},
		"best fit is in another network": {node: cloud.Node{Name: "node-1", NodeIPs: ips("10.0.1.10")},
			err: ErrAmbiguous, want: `b ("node-10"), e ("node-1")`},
		"address beats the name":              {node: cloud.Node{Name: "node-10", NodeIPs: ips("10.0.1.1")}, want: "a"},
		"address decides between equal names": {node: cloud.Node{Name: "twin", NodeIPs: ips("10.0.1.4")}, want: "d"},
		"UUID decides between equal names":    {node: cloud.Node{Name: "twin", SystemUUID: "c"}, want: "c"},
		"floating address":                    {node: cloud.Node{Name: "edge-a", NodeIPs: ips("203.0.113.9")}, want: "h"},
		"name is an address":                  {node: cloud.Node{Name: "10.0.1.3"}, want: "c"},
		"name in another case":                {node: cloud.Node{Name: "upper"}, want: "o"},
		"twins": {node: cloud.Node{Name: "twin"}, err: ErrAmbiguous,
			want: `tried name "twin" and found c ("twin"), d ("twin")`},
		"part of a name": {node: cloud.Node{Name: "node", NodeIPs: ips("10.9.9.9"), SystemUUID: "u"},
			err: ErrNoServer, want: `tried address 10.9.9.9, name "node", system UUID "u" on 17 servers`},
		"hostname-resolves-to-loopback": {node: cloud.Node{Name: "localhost", NodeIPs: ips("127.0.1.1")},
			err: ErrNoServer, want: `tried name "localhost" on`},
		"InternalIP does not give identity": {node: cloud.Node{Name: "x", InternalIPs: ips("10.0.1.3")}, err: ErrNoServer},
		"providerID of a stopped server":    {node: cloud.Node{Name: "x", ProviderID: "test://i"}, err: ErrMismatch, want: "which is stopped"},
		"a stopped server":                  {node: cloud.Node{Name: "halted"}, err: ErrMismatch, want: "it is stopped"},
		"the running one of two":            {node: cloud.Node{Name: "reborn"}, want: "k"},
		"a UUID that tells nothing":         {node: cloud.Node{Name: "node-10", SystemUUID: "u"}, want: "b"},
		"a UUID that should be the id": {node: cloud.Node{Name: "node-10", NodeIPs: ips("10.0.1.10"), SystemUUID: "u"},
			others: byUUID, err: ErrMismatch, want: "not the Node's system UUID"},
		"a type whose UUIDs differ": {node: cloud.Node{Name: "metal-2", SystemUUID: "board-2"},
			others: []cloud.Node{masterByUUID, metal}, want: "n"},
		"that excuses no other type": {node: cloud.Node{Name: "node-10", SystemUUID: "u"},
			others: []cloud.Node{masterByUUID, metal}, err: ErrMismatch},
		"another Node's server":                   {node: cloud.Node{Name: "office", NodeIPs: ips("10.0.0.1")}, err: ErrMismatch, want: "the Node master"},
		"a server without an interface":           {node: cloud.Node{Name: "unplugged", NodeIPs: ips("10.9.9.9")}, err: ErrNoServer, want: "no interface"},
		"another Node's address, and a free name": {node: cloud.Node{Name: "node-10", NodeIPs: ips("10.0.0.1")}, err: ErrAmbiguous},
		"a machine whose old Node was taken over": {
			node: cloud.Node{Name: "renamed", NodeIPs: ips("10.0.1.1"), SystemUUID: "u"}, want: "a",
			others: []cloud.Node{master, {Name: "x", ProviderID: "test://a", SystemUUID: "v", Match: cloud.Match{ServerID: "a", SystemUUID: "u"}}},
		},
		"a machine under a new name": {
			node: cloud.Node{Name: "renamed", NodeIPs: ips("10.0.0.1"), SystemUUID: "u"}, want: "m",
			others: []cloud.Node{{Name: "master", ProviderID: "test://m", SystemUUID: "u", Ready: true}},
		},
		"its earlier Node beats a newcomer": {
			node: cloud.Node{Name: "renamed", NodeIPs: ips("10.0.0.1"), SystemUUID: "u"}, want: "m",
			others: []cloud.Node{
				{Name: "master", ProviderID: "test://m", SystemUUID: "u", Match: cloud.Match{ServerID: "m", SystemUUID: "u"}},
				{Name: "office", NodeIPs: ips("10.0.0.1"), SystemUUID: "v", Uninitialized: true},
			},
		},
		"a newcomer that fits better": {
			node: cloud.Node{Name: "office", NodeIPs: ips("10.0.1.1"), SystemUUID: "u"}, err: ErrMismatch, want: "the Node node-1",
			others: []cloud.Node{master, {Name: "node-1", NodeIPs: ips("10.0.1.1"), SystemUUID: "v", Uninitialized: true}},
		},
	} {
		t.Run(name, c.identifyNew)
	}
}

func TestMatchingBeforeAnyNodeShowsTheNetwork(t *testing.T) {
	for name, c := range map[string]matchCase{
		"a better fit": {node: cloud.Node{Name: "database", NodeIPs: ips("10.1.0.1")}, others: []cloud.Node{}, err: ErrAmbiguous},
		"its address is elsewhere": {
			node: cloud.Node{Name: "node-10", NodeIPs: ips("10.0.7.7")}, err: ErrUnconfirmed, want: `f ("Database") in another network has its address`,
			others: []cloud.Node{},
		},
		"a newcomer speaks for the configured network": {
			node: cloud.Node{Name: "database"}, err: ErrMismatch, want: "in the network away",
			others: []cloud.Node{{Name: "master", Uninitialized: true}},
		},
		"a newcomer chooses the configured network": {
			node: cloud.Node{Name: "database", NodeIPs: ips("10.0.7.7")}, err: ErrMismatch, want: "in the network away",
			others: []cloud.Node{{Name: "master", Uninitialized: true}},
		},
		"a newcomer speaks against the configured network": {
			node: cloud.Node{Name: "node-1"}, err: ErrAmbiguous,
			others: []cloud.Node{{Name: "database", NodeIPs: ips("10.0.7.7"), Uninitialized: true}},
		},
	} {
		t.Run(name, c.identifyNew)
	}
}

func TestAWeakMatchWaitsForALaggingListing(t *testing.T) {
	for name, c := range map[string]struct {
		node   cloud.Node
		home   cloud.HomeNetwork
		others []cloud.Node
		// fallback is the match if no better server shows up.
		fallback string
	}{
		"no network is known":      {node: cloud.Node{Name: "database"}, others: []cloud.Node{}, fallback: "f"},
		"the network may be wrong": {node: cloud.Node{Name: "database"}, home: configured("home"), others: []cloud.Node{}, fallback: "f"},
		"the network has no Node":  {node: cloud.Node{Name: "database", NodeIPs: ips("10.0.7.7")}, home: configured("away"), fallback: "f"},
		"another Node is not listed yet": {node: cloud.Node{Name: "database"}, home: configured("away"),
			others: []cloud.Node{{Name: "new", ProviderID: "test://x"}}, fallback: "f"},
		"the server lacks the --node-ip": {node: cloud.Node{Name: "node-10", NodeIPs: ips("10.0.9.9")}, home: configured("home"), fallback: "b"},
	} {
		for _, lagging := range []bool{true, false} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					p := withDuplicates()
					p.home, c.node.Uninitialized, c.node.SystemUUID = c.home, true, "own"
					inv := matchCase{node: c.node, others: c.others}.inventory(p)
					want := c.fallback
					for range 4 {
						_, err := inv.Identify(t.Context(), c.node)
						require.ErrorIs(t, err, ErrTooEarly)
						time.Sleep(4 * time.Second)
					}
					if lagging {
						want = "own"
						p.change(func() { p.listed = append(p.listed, server("own", c.node.Name, "home", "10.0.9.9")) })
					}
					got, err := inv.Identify(t.Context(), c.node)
					require.NoError(t, err)
					assert.Equal(t, want, got.ID)
				})
			})
		}
	}
}

func TestAWrongNetworkInTheConfigurationOnlyWarns(t *testing.T) {
	for name, home := range map[string]cloud.HomeNetwork{"another one": configured("away"), "none": {Setting: "id = typo"}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := withDuplicates()
				p.home = home
				c := matchCase{node: cloud.Node{Name: "node-1", Uninitialized: true}, want: "a"}
				inv := c.inventory(p)
				got, err := inv.Identify(t.Context(), c.node)
				c.check(t, got, err)
				_, err = inv.Identify(t.Context(), cloud.Node{Name: "database", Uninitialized: true})
				require.ErrorIs(t, err, ErrMismatch)
				assert.EqualError(t, inv.CheckHomeNetwork(), home.Setting+" holds none of the cluster's servers; set it to their network, home")
			})
		})
	}
	inv := matchCase{node: cloud.Node{Name: "node-1"}}.inventory(withDuplicates())
	_, err := inv.Lookup(t.Context(), nil)
	require.NoError(t, err)
	assert.NoError(t, inv.CheckHomeNetwork())
}

func TestANodeWithoutAProviderIDDoesNotVouchForItsOwnNetwork(t *testing.T) {
	p := withDuplicates()
	p.home = cloud.HomeNetwork{}
	c := matchCase{node: cloud.Node{Name: "database", Ready: true}, err: ErrNoServer, want: "it is in the network away"}
	got, err := c.inventory(p).Describe(t.Context(), c.node)
	c.check(t, got, err)
}

func TestCheckingAMatchAgain(t *testing.T) {
	byUUID := []cloud.Node{masterByUUID}
	was := func(id string) cloud.Match { return cloud.Match{ServerID: id, SystemUUID: "old"} }
	for name, c := range map[string]struct {
		matchCase
		finding error
	}{
		"replaced, by its UUID": {matchCase{node: cloud.Node{Name: "reborn", ProviderID: "test://j", SystemUUID: "k"}, want: "k"}, ErrWrongProviderID},
		"the new one is not listed": {matchCase: matchCase{node: cloud.Node{Name: "halted", ProviderID: "test://i", SystemUUID: "u"},
			others: byUUID, err: ErrMismatch, want: "kubectl delete node halted"}},
		"replaced, by the record": {matchCase: matchCase{node: cloud.Node{Name: "x", ProviderID: "test://z", SystemUUID: "new", Match: was("z")},
			err: ErrMismatch}},
		"the old one still runs": {matchCase: matchCase{node: cloud.Node{Name: "twin", ProviderID: "test://c", SystemUUID: "new", Match: was("c")},
			err: ErrMismatch}},
		"replaced, by the same name": {matchCase: matchCase{node: cloud.Node{Name: "reborn", ProviderID: "test://j"},
			err: ErrMismatch, want: `k ("reborn") fits it`}},
		"stopped beside the same name": {matchCase: matchCase{node: cloud.Node{Name: "reborn", ProviderID: "test://j", SystemUUID: "old", Match: was("j")},
			want: "j"}},
		"hidden beside the same name": {matchCase: matchCase{node: cloud.Node{Name: "reborn", ProviderID: "test://x", SystemUUID: "old", Match: was("x")},
			err: ErrDeleted}},
		"a new UUID, same address": {matchCase: matchCase{node: cloud.Node{Name: "twin", NodeIPs: ips("10.0.1.3"),
			ProviderID: "test://c", SystemUUID: "new", Match: was("c")}, want: "c"}},
		"a new UUID, nothing more": {matchCase{node: cloud.Node{Name: "node-10", ProviderID: "test://b", SystemUUID: "new", Match: was("b")}, want: "b"},
			ErrDoubtful},
		"the same name elsewhere": {matchCase: matchCase{node: cloud.Node{Name: "node-1", ProviderID: "test://e", SystemUUID: "old", Match: was("e")},
			err: ErrMismatch, want: "hawser.io/server-id=e"}},
		"the same without a record": {matchCase: matchCase{node: cloud.Node{Name: "node-1", ProviderID: "test://e"},
			err: ErrUnconfirmed, want: "hawser.io/server-id=e"}},
		"an address elsewhere": {matchCase: matchCase{node: cloud.Node{Name: "office", NodeIPs: ips("10.0.7.7"),
			ProviderID: "test://f", SystemUUID: "u"}, err: ErrUnconfirmed, want: "managed=false"}},
		"elsewhere, and both fit": {matchCase: matchCase{node: cloud.Node{Name: "database", NodeIPs: ips("10.0.7.7"),
			ProviderID: "test://f", SystemUUID: "u"}, want: "f"}},
		"elsewhere, and confirmed": {matchCase: matchCase{node: cloud.Node{Name: "database", ProviderID: "test://f", SystemUUID: "u", ServerID: "f"},
			others: byUUID, want: "f"}},
		"elsewhere, and given": {matchCase: matchCase{node: cloud.Node{Name: "x", ProviderID: "test://f", SystemUUID: "u"}, others: byUUID, want: "f"}},
		"an odd UUID at home": {matchCase{node: cloud.Node{Name: "metal", ProviderID: "test://l", SystemUUID: "u"}, others: byUUID, want: "l"},
			ErrDoubtful},
		"a mistyped annotation": {matchCase{node: cloud.Node{Name: "node-10", ProviderID: "test://b", ServerID: "bb"}, want: "b"}, ErrDoubtful},
		"never seen to run":     {matchCase: matchCase{node: cloud.Node{Name: "halted", SystemUUID: "u"}, err: ErrUnconfirmed, want: "it is stopped"}},
		"stopped before it was seen": {matchCase: matchCase{node: cloud.Node{Name: "x", ProviderID: "test://i", SystemUUID: "u"},
			err: ErrUnconfirmed, want: "is stopped"}},
		"stopped, with its address": {matchCase: matchCase{node: cloud.Node{Name: "x", ProviderID: "test://i",
			SystemUUID: "u", InternalIPs: ips("10.0.1.9")}, want: "i"}},
		"replaced twice": {matchCase: matchCase{node: cloud.Node{Name: "node-10", ProviderID: "test://b", SystemUUID: "new", Match: was("z")},
			err: ErrMismatch, want: "server z since"}},
		"k3s keeps its server": {matchCase: matchCase{node: cloud.Node{Name: "reborn", ProviderID: "k3s://reborn", SystemUUID: "old", Match: was("z")},
			err: ErrDeleted}},
		"k3s follows a new machine": {matchCase: matchCase{node: cloud.Node{Name: "reborn", ProviderID: "k3s://reborn",
			InternalIPs: ips("10.0.1.11"), SystemUUID: "new", Match: was("j"), ServerID: "j"}, want: "k"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.node.Ready = true
				inv := c.inventory(withDuplicates())
				got, err := inv.Describe(t.Context(), c.node)
				c.check(t, got, err)
				known := inv.Known(c.node)
				c.check(t, known.Server, known.Err)
				if err == nil {
					assert.ErrorIs(t, inv.Check(c.node, got), c.finding)
				}
			})
		})
	}
}

func TestAServerThatIsMerelyNotListedWasNotReplaced(t *testing.T) {
	for name, c := range map[string]matchCase{
		"beside the same name": {node: cloud.Node{Name: "node-10", ProviderID: "test://far", SystemUUID: "u", Ready: true}},
		"bare metal":           {node: cloud.Node{Name: "x", ProviderID: "test://far", SystemUUID: "u", Ready: true}, others: []cloud.Node{masterByUUID}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := withDuplicates()
				p.unlisted = []*cloud.Server{server("far", c.node.Name, "home", "10.0.2.1")}
				inv := c.inventory(p)
				results, err := inv.Lookup(t.Context(), []cloud.Node{c.node})
				require.NoError(t, err)
				require.ErrorIs(t, results[0].Err, ErrNoServer)
				require.NotErrorIs(t, results[0].Err, ErrMismatch)

				p.change(func() { p.unlisted = nil })
				_, err = inv.Describe(t.Context(), c.node)
				require.ErrorIs(t, err, ErrMismatch)
			})
		})
	}
}

func TestANodeThatWaitedLongAgoGetsAFreshListing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := withDuplicates()
		node := cloud.Node{Name: "database", SystemUUID: "u", Uninitialized: true}
		inv := matchCase{node: node, others: []cloud.Node{}}.inventory(p)
		_, err := inv.Identify(t.Context(), node)
		require.ErrorIs(t, err, ErrTooEarly)

		time.Sleep(time.Minute)
		_, err = inv.Describe(t.Context(), master)
		require.NoError(t, err)
		p.change(func() { p.listed = nil })
		time.Sleep(5 * time.Second)
		_, err = inv.Identify(t.Context(), node)
		require.ErrorIs(t, err, ErrNoServer)
	})
}

func TestAFailedListingTakesNoVerdictBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := []cloud.Node{
			{Name: "office", Labels: map[string]string{cloud.ManagedLabel: "false"}},
			{Name: "reborn", ProviderID: "test://j", Ready: true},
			{Name: "deleted", ProviderID: "test://z"},
			{Name: "unlisted"},
		}
		p := withDuplicates()
		inv := New(p)
		_, err := inv.Lookup(t.Context(), nil)
		require.NoError(t, err)
		p.err = assert.AnError
		time.Sleep(time.Minute)
		results, err := inv.Lookup(t.Context(), nodes)
		require.NoError(t, err)
		for i, want := range []error{ErrOutside, ErrMismatch, ErrDeleted, p.err} {
			assert.ErrorIs(t, results[i].Err, want, nodes[i].Name)
		}
	})
}

func TestAWeakGuessDoesNotVouchForAWronglyConfiguredNetwork(t *testing.T) {
	for name, node := range map[string]cloud.Node{
		"by name":    {Name: "database", NodeIPs: ips("10.9.9.9")},
		"by address": {Name: "office", NodeIPs: ips("10.0.7.7")},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := withDuplicates()
				p.home, node.ProviderID, node.Ready = configured("away"), "k3s://"+node.Name, true
				_, err := matchCase{node: node}.inventory(p).Describe(t.Context(), node)
				assert.ErrorContains(t, err, "in the network away, and the cluster in home")
			})
		})
	}
}

func TestOneGuessDoesNotOutvoteTheConfigurationWhileANodeJoins(t *testing.T) {
	joining := cloud.Node{Name: "unlisted", Uninitialized: true}
	neighbour := cloud.Node{Name: "node-1", NodeIPs: ips("10.0.1.10"), ProviderID: "k3s://node-1", Ready: true}
	for name, c := range map[string]matchCase{
		"alone":                 {others: []cloud.Node{}, want: "f"},
		"beside a joining Node": {others: []cloud.Node{joining}, err: ErrNoServer, want: "in the network away"},
		"with a second guess":   {others: []cloud.Node{joining, neighbour}, want: "f"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.node = cloud.Node{Name: "database", InternalIPs: ips("10.0.7.7"), ProviderID: "k3s://database", Ready: true}
				got, err := c.inventory(withDuplicates()).Describe(t.Context(), c.node)
				c.check(t, got, err)
				assert.False(t, Contradicted(err), "the Node keeps its traffic")
			})
		})
	}
}

func TestANodeWithoutAProviderIDGoesByItsKubeletsAddress(t *testing.T) {
	replaced := cloud.Match{ServerID: "i", SystemUUID: "old"}
	for name, node := range map[string]cloud.Node{
		"--node-ip beats an old InternalIP": {NodeIPs: ips("10.0.1.3"), InternalIPs: ips("10.0.1.9")},
		"the InternalIP of a new machine":   {InternalIPs: ips("10.0.1.3"), Match: replaced},
		"its record does not bind it":       {InternalIPs: ips("10.0.1.3"), Match: cloud.Match{ServerID: "d", SystemUUID: "new"}},
	} {
		t.Run(name, func(t *testing.T) {
			node.Name, node.SystemUUID, node.Ready = "worker", "new", true
			results, err := matchCase{node: node}.inventory(withDuplicates()).Lookup(t.Context(), []cloud.Node{node})
			require.NoError(t, err)
			matchCase{want: "c"}.check(t, results[0].Server, results[0].Err)
		})
	}
}

func TestAnAmbiguousNodeWithoutAnAddressKeepsNothing(t *testing.T) {
	results, err := New(withDuplicates()).Lookup(t.Context(), []cloud.Node{{Name: "twin"}, {Name: "twin", InternalIPs: ips("10.9.9.9")}})
	require.NoError(t, err)
	assert.ErrorIs(t, results[0].Err, ErrMismatch)
	assert.NotErrorIs(t, results[1].Err, ErrMismatch)
}

func TestAServerThatWasOnlyReadByIDShowsTheClustersNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := withDuplicates()
		p.home, p.unlisted, p.listed = configured("away"), p.listed[:1], p.listed[1:]
		office := cloud.Node{Name: "office", NodeIPs: ips("10.0.7.7"), Ready: true}
		inv := matchCase{node: office}.inventory(p)
		_, err := inv.Describe(t.Context(), master)
		require.NoError(t, err)
		time.Sleep(time.Second)
		assert.ErrorContains(t, inv.Known(office).Err, "in the network away, and the cluster in home")
	})
}
