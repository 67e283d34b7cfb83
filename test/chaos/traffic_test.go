package chaos

import (
	"net/netip"
	"reflect"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/traffic"
)

// This file says what a manifest means to its author. It follows the docs, and knows nothing of how Hawser plans.

// The ranges that Services admit.
const (
	visitors     = "203.0.113.0/24"
	others       = "198.51.100.0/24"
	visitorsIPv6 = "2001:db8:aaaa::/48"
)

// clientsOf returns the clients of an address's family: one in each of the ranges, and one in none.
func clientsOf(address netip.Addr) []netip.Addr {
	if address.Is6() {
		return ipv6Clients
	}
	return ipv4Clients
}

var (
	ipv4Clients = []netip.Addr{netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("198.51.100.7"), netip.MustParseAddr("192.0.2.7")}
	ipv6Clients = []netip.Addr{netip.MustParseAddr("2001:db8:aaaa::7"), netip.MustParseAddr("2001:db8:bbbb::7")}
)

func isPublic(address netip.Addr) bool { return address.Is4() && !address.IsPrivate() }

// private reports whether the Service is to have no public address. On an existing load balancer it has that one's.
func (s intent) private() bool { return s.class.ownsBalancer() && !s.public && !s.named }

func (s intent) welcomes(client netip.Addr) bool {
	return len(s.ranges) == 0 || slices.ContainsFunc(s.ranges, func(r string) bool { return netip.MustParsePrefix(r).Contains(client) })
}

// offers reports whether the author wants the Service to be reached there, in that way.
func (s intent) offers(e frontend) bool {
	p, wanted := s.portAt(int(e.at.Port()))
	if !wanted || s.private() && isPublic(e.at.Addr()) {
		return false
	}
	return s.protocol(p) != "HTTPS" || e.protocol == traffic.HTTPS
}

// mayAdmit reports whether one of the old manifests, or the new one, lets the client in there. It takes one manifest
// to do so: the ranges of one do not count for the plain text or the public address of another.
func (s *service) mayAdmit(client netip.Addr, e frontend) bool {
	// What the user lets in from the console is not Hawser's doing.
	byUser := s.opened || s.ownRules && slices.ContainsFunc(s.standing, func(asked intent) bool { return asked.welcomes(client) })
	return slices.ContainsFunc(s.standing, func(asked intent) bool { return asked.offers(e) && (byUser || asked.welcomes(client)) })
}

// remember adds the present intent to those that the cloud may follow.
func (s *service) remember() {
	s.everIPv6 = s.everIPv6 || s.families != ipv4Only || slices.Contains(s.ranges, visitorsIPv6)
	s.everKept, s.everRanged = s.everKept || s.keepsAddress, s.everRanged || len(s.ranges) > 0
	s.refamilied = s.refamilied || s.families != s.born
	asked := s.intent
	asked.pods = nil
	if n := len(s.standing); n == 0 || !reflect.DeepEqual(s.standing[n-1], asked) {
		s.standing = append(s.standing, asked)
	}
}

// believe takes Ready at its word: from now on, only the present manifest lets anyone in. Hawser may not have seen a change in the console.
func (w *world) believe(s *service) {
	if s.Verdict.Ready && !s.tampered {
		w.supersede(s)
	}
}

// supersede forgets the Service's earlier intents.
func (w *world) supersede(s *service) {
	if len(s.standing) > 1 || s.opened {
		s.standing, s.proven, s.opened = s.standing[len(s.standing)-1:], false, false
		w.intrude(s.Name + " turned Ready")
	}
}

// inForce reports whether the Service has all that its manifest asks for.
func (s *service) inForce() bool { return s.Verdict.Ready && !s.tampered && len(s.standing) == 1 }

func (s *service) mustKeepAddress() bool {
	withdrawn := s.mistake.is(optedOut) && s.mistake.hides(keepEIPKey)
	return s.keepsAddress && !withdrawn
}

// neighbours returns the Services that have, or may still have, a port of this one on the same address or behind the same rules.
func (w *world) neighbours(s *service) []*service {
	return where(slices.Concat(w.present(), w.orphans()), func(other *service) bool { return w.nextTo(s, other) })
}

func (w *world) nextTo(s, other *service) bool {
	near := w.platform.rulesAdmit || other.class == dnat && s.class == dnat || w.shareBalancer(s, other)
	return other != s && near && slices.ContainsFunc(other.portNumbers(), func(n int) bool { return slices.Contains(s.portNumbers(), n) })
}

func (s *service) portNumbers() (numbers []int) {
	for _, asked := range s.standing {
		for _, p := range asked.ports {
			numbers = append(numbers, asked.number(p))
		}
	}
	return numbers
}

// contested reports whether the Service and a neighbour may be unable to both have what they ask for.
func (w *world) contested(s *service) bool {
	return slices.ContainsFunc(w.neighbours(s), func(other *service) bool {
		if w.shareBalancer(s, other) || s.class == dnat {
			// An address has room for one listener on a port.
			return true
		}
		if s.mistake != nil || other.mistake != nil {
			// Either may be held to any of its earlier intents, and what its mistake hides is not known.
			return s.mistake.hides(rangesKey) || other.mistake.hides(rangesKey) || !allAgree(slices.Concat(s.standing, other.standing))
		}
		apart := s.mode == groupRules && other.mode == groupRules
		return !apart && !allAgree([]intent{s.intent, other.intent})
	})
}

// admittedByNeighbour reports whether a rule that another Service needs may let the client in, which no plan for this one can help.
func (w *world) admittedByNeighbour(s *service, client netip.Addr) bool {
	opensSubnet := func(asked intent) bool {
		return (asked.mode == allRules || asked.mode == frontRules) && asked.welcomes(client)
	}
	return w.platform.rulesAdmit && slices.ContainsFunc(w.neighbours(s), func(other *service) bool { return slices.ContainsFunc(other.standing, opensSubnet) })
}

func allAgree(intents []intent) bool {
	return !slices.ContainsFunc(intents, func(asked intent) bool { return !slices.Equal(asked.ranges, intents[0].ranges) })
}

// conventional reports whether the model knows what a write may do to the Service's ports, beyond what its traffic shows.
func (w *world) conventional(s *service) bool {
	return !s.refamilied && !s.misfit && !s.ownRules && len(w.neighbours(s)) == 0
}

// predictable reports whether the model also knows which objects the Service should have.
func (w *world) predictable(s *service) bool {
	return w.conventional(s) && !w.meetsOrphan(s) && !w.lostHost(s)
}

// opensPath reports whether the rules that the manifest asks for, with the user's own, lead from a client to a node.
func (w *world) opensPath(asked intent) bool {
	if !w.platform.rulesAdmit {
		return true
	}
	toNodes := asked.mode != noRules && asked.mode != frontRules || w.openNodes && !asked.keepsSource()
	return toNodes && !w.leavesShut(asked)
}

// hasBackend reports whether a node that may take traffic can pass it to a pod.
func (w *world) hasBackend(s *service) bool {
	if s.members != nodeMembers {
		return s.hasReadyPod()
	}
	serving, _ := w.backends(s)
	return slices.ContainsFunc(serving, func(n cloud.Node) bool {
		return (n.Ready || s.class != dnat) && (!s.local || s.isReadyOn(n))
	})
}

// obstacle says why the Service may fail to become Ready. Without one, it must.
func (w *world) obstacle(s *service) string {
	// Of two Services that want one port, the one that serves already keeps it.
	incumbent := s.proven && len(s.standing) == 1
	switch {
	case s.mistake != nil:
		return s.mistake.String()
	case !incumbent && w.meetsOrphan(s):
		return "an orphan has its name or its port"
	case s.misfit:
		return "it has taken over a load balancer that was made for other settings"
	case w.lostHost(s):
		return "the load balancer that it names is gone"
	case !incumbent && w.contested(s):
		return "a neighbour wants its port"
	case !incumbent && slices.ContainsFunc(w.neighbours(s), func(other *service) bool { return other.mistake != nil }):
		return "a neighbour on its port may have meant to restrict it"
	case w.unenforceable(s.intent), !w.opensPath(s.intent):
		return "its mode leaves out rules that it needs"
	case !w.hasBackend(s):
		return "it has no backend"
	case s.families != s.born || slices.ContainsFunc(s.standing, func(asked intent) bool { return asked.families != s.families }):
		return "its load balancer may have been made for other IP families"
	case s.families == ipv6Only && !slices.ContainsFunc(ipv6Clients, s.welcomes):
		return "its ranges admit nobody of its family"
	}
	return ""
}
