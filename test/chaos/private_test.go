package chaos

// This file holds the edits by which a public Service becomes private, and public again.

const hawserInternalKey = "hawser.io/internal"

func canBecomePrivate(su subject) bool {
	return su.class.gainsPublicAddress() && su.families != ipv6Only && su.members == nodeMembers
}

// becomePrivate replaces the key for the public address. A load balancer that hosts others stays public for them.
func (s *intent) becomePrivate() {
	if !s.hosts {
		s.public, s.named, s.internal = false, false, true
	}
}

func (s *intent) becomePublic() {
	if !s.named && s.families != ipv6Only {
		s.public, s.internal = true, false
	}
}

// goPrivate also opens a port and drops the ranges, neither of which may reach the public address.
func goPrivate(w *world, su subject) {
	s := createRich(w, su, 0)
	s.ports, s.secret = s.ports[:1], 0
	w.apply(s)
	w.drain()
	s.ports, s.ranges, s.mayMove = append(s.ports, w.newPort(securePort)), nil, true
	s.becomePrivate()
	w.apply(s)
}

// goPublicAgain asks for an address while the one that the Service had is kept for it.
func goPublicAgain(w *world, su subject) {
	s := createRich(w, su, 0)
	s.ports, s.secret, s.keepsAddress, s.mayMove = s.ports[:1], 0, true, true
	w.apply(s)
	w.drain()
	s.becomePrivate()
	w.apply(s)
	w.drain()
	s.becomePublic()
	w.apply(s)
}

// askedToBePrivate reports whether the cloud may be following an intent that takes the public address away.
func (s *service) askedToBePrivate() bool {
	_, asked := first(s.standing, func(asked intent) bool { return asked.internal })
	return asked
}

// checkPrivacy holds a Service at rest to an edit that waits for no mistake in another setting.
func (w *world) checkPrivacy(s *service, e frontend) {
	if s.internal && isPublic(e.at.Addr()) && !s.mistake.hides(hawserInternalKey) {
		w.violate("at rest, %s asks to be private but has a listener at %s", s.Name, e.at)
	}
}
