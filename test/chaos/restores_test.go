package chaos

import (
	"fmt"
	"slices"
	"strings"

	"hawser.io/hawser/test/rig"
)

// abandon takes a Service out of Kubernetes while no controller runs. What it has in the cloud is then an orphan.
func (w *world) abandon(s *service) {
	w.note("%s vanishes without its finalizer", s)
	// Only an intent that has reached the cloud outlives its Service.
	s.keepsAddress = s.keepsAddress && s.inForce()
	s.gone, s.orphaned, s.unfinished = true, true, !s.inForce() || s.deleted
	s.Forget()
	w.runPrograms()
	w.restart()
}

// restore brings a Service back from a backup, which gives it a new UID.
func (w *world) restore(old *service, withStatus bool) *service {
	w.abandon(old)
	s := w.create(old.slot, old.intent)
	if withStatus && old.published().IsValid() {
		w.note("with the status %s", old.addresses())
		s.Finalizers, s.Status = []string{rig.Finalizer}, *old.Status.DeepCopy()
		// It gets another address once a person has given the old one up.
		s.restoredFrom, s.mayMove = old, true
	}
	return s
}

func (h *history) restoreService() {
	if h.oneIn(2) {
		h.comeToRest()
	}
	if s := h.living(); s != nil && s.mayVanish() {
		h.restore(s, h.oneIn(2))
		if h.oneIn(2) {
			h.comeToRest()
		}
	}
}

func (h *history) abandonService() {
	if present := where(h.present(), (*service).mayVanish); len(present) > 0 {
		h.abandon(pick(h, present...))
	}
}

// mayVanish is false where the model cannot say who is to delete a load balancer that two Services share,
// and while an object may have lost the mark by which a sweep would find it.
func (s *service) mayVanish() bool { return !s.hosts && s.host == "" && !s.tampered }

// orphans returns the Services that have vanished, and still have something in the cloud.
func (w *world) orphans() []*service {
	return where(w.services, func(s *service) bool { return s.orphaned && len(w.cloudState.ownedBy(s)) > 0 })
}

// predecessor returns the orphan that DNS may point to for the Service, which must therefore get nothing new. It may be nil.
func (w *world) predecessor(s *service) *service {
	old, _ := first(w.orphans(), func(old *service) bool {
		if s.gone || old.slot != s.slot || !old.keepsMark() {
			return false
		}
		if old.class.ownsBalancer() {
			return s.class.ownsBalancer() && w.cloudState.hasBalancer(old)
		}
		// Where its mark has no name, only an address in the status and a port lead to it.
		leavesPorts := func(asked intent) bool {
			return !slices.ContainsFunc(w.cloudState.frontendsOf(old), func(e frontend) bool {
				_, has := asked.portAt(int(e.at.Port()))
				return has
			})
		}
		recognisable := w.platform.sharersCarryName || s.restoredFrom == old && !slices.ContainsFunc(s.standing, leavesPorts)
		return old.class == s.class && old.host == s.host && recognisable && len(w.cloudState.frontendsOf(old)) > 0
	})
	return old
}

// inTheWay reports whether an orphan has the Service's name, one of its ports or one of its node ports.
func (w *world) inTheWay(old, s *service) bool {
	takesNodePort := slices.ContainsFunc(old.standing, func(asked intent) bool {
		return slices.ContainsFunc(asked.ports, func(was port) bool {
			return slices.ContainsFunc(s.ports, func(is port) bool { return is.nodePort == was.nodePort })
		})
	})
	return old != s && (old.slot == s.slot || takesNodePort || w.nextTo(s, old))
}

func (w *world) meetsOrphan(s *service) bool {
	return slices.ContainsFunc(w.orphans(), func(old *service) bool { return w.inTheWay(old, s) })
}

// auditSuccessor holds a Service with a predecessor to what it must keep to at all times.
func (w *world) auditSuccessor(s *service) {
	old := w.predecessor(s)
	if old == nil || s.deleted {
		return
	}
	if w.cloudState.ownedBy(s)["load balancer"]+len(w.cloudState.frontendsOf(s)) > 0 {
		w.violate("%s got a second load balancer, listener or rule beside those that it had before its restore", s)
	}
	if s.Verdict.Ready {
		w.violate("%s is Ready, although nothing updates the load balancer that it had before its restore", s)
	}
	if s.restoredFrom == old && !slices.Equal(s.addresses(), old.addresses()) {
		w.violate("the restored status of %s changed from %s to %s", s, old.addresses(), s.addresses())
	}
}

// visitSuccessor requires, at rest, that the Service names its predecessor, and that this serves as it did.
func (w *world) visitSuccessor(s, old *service) {
	if w.mustInherit(s, old) {
		w.violate("%s has not taken its load balancer back: %s", s, s.Verdict.Message)
	}
	named := false
	for id, e := range w.cloudState.entries {
		named = named || e.owner == old && strings.Contains(s.Verdict.Message, id[strings.LastIndex(id, "/")+1:])
	}
	// One of several orphans may be named, and a mistake in the manifest may be all that Hawser can say.
	sole := len(where(w.orphans(), func(o *service) bool { return o.slot == s.slot })) == 1
	if !named && sole && s.mistake == nil && !w.unenforceable(s.intent) {
		w.violate("%s does not name what it had before its restore: %s", s, s.Verdict.Message)
	}
	if old.proven && old.provenFor == w.circumstances(s) {
		w.checkServes(s, "served before its restore", old.addresses(), []intent{s.intent})
	}
}

// circumstances describes all in the cluster that decides whether a load balancer which nobody updates still serves.
func (w *world) circumstances(s *service) string { return fmt.Sprint(s.intent, w.Nodes) }
