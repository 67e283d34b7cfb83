package diff

import (
	"fmt"
	"net/netip"

	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// desired returns a private, dedicated load balancer with the port TCP:80 and those nodes as members.
func desired(nodes ...int) *state.Desired {
	want := &state.Desired{
		Owner:    owner,
		Balancer: &state.Balancer{Dedicated: true, Name: "web", Description: owner.Mark(), Tags: mark.Tags(owner), Subnet: subnet, IPv4: true},
		Pools:    map[string]state.Pool{},
	}
	addPort(want, model.TCP, 80, nodes...)
	return want
}

func addPort(want *state.Desired, protocol model.Protocol, port int, nodes ...int) *state.Listener {
	l := state.Listener{Listener: state.DefaultListener(protocol)}
	l.Protocol, l.Port, l.Description = string(protocol), port, owner.Mark()
	l.Key, l.Pool = l.Label(), l.Label()
	want.Listeners = append(want.Listeners, l)
	pool := state.Pool{
		Pool:    model.Pool{Name: "pool " + l.Key, Description: owner.Mark(), Protocol: l.Protocol, Algorithm: "ROUND_ROBIN"},
		Monitor: &model.Monitor{Enabled: true, Type: "TCP", Delay: 5},
	}
	for _, n := range nodes {
		pool.Members = append(pool.Members, state.Member{Backend: fmt.Sprint("node-", n), At: nodeAt(n), Weight: 1})
	}
	want.Pools[l.Pool] = pool
	return &want.Listeners[len(want.Listeners)-1]
}

func nodeAt(n int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(n)}), 30080)
}

// editPool changes the pool of TCP:80.
func editPool(want *state.Desired, edit func(*state.Pool)) {
	pool := want.Pools["TCP:80"]
	edit(&pool)
	want.Pools["TCP:80"] = pool
}

// admit gives every listener an IP group with those ranges.
func admit(want *state.Desired, ranges ...string) {
	want.IPGroup = &state.IPGroup{}
	for _, text := range ranges {
		want.IPGroup.Ranges = append(want.IPGroup.Ranges, netip.MustParsePrefix(text))
	}
	for i := range want.Listeners {
		want.Listeners[i].UsesIPGroup = true
	}
}

// addHTTPS adds the port HTTPS:443 with a certificate of that content.
func addHTTPS(want *state.Desired, digest string) *state.Listener {
	want.Certificates = []state.Certificate{{Secret: "web-tls", Digest: digest}}
	l := addPort(want, model.HTTPS, 443, 1)
	l.TLS.Default.Secret = "web-tls"
	return l
}

// texts shows each change on a line.
func texts(changes []Change) []string { return model.Texts(changes, Change.String) }
