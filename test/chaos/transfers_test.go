package chaos

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/setting"
)

// A load balancer changes its owner by a take-over after a restore, by its owner's consent, or by `hawser adopt`.
// The model gives it to the new owner at the write that says so, if that Service has a right to it.

// succession is what a Service has to do with another's load balancer.
type succession struct {
	// givenBy is the Service whose load balancer it was promised, by consent or by a person.
	givenBy *service
	// adoption is set until `hawser adopt` has ended for it.
	adoption *cloud.Adoption
	// heir is the Service that has its load balancer now. inherited is set on that one.
	heir      *service
	inherited bool
	// misfit is set if what it has inherited was made for settings that cannot be edited into its own.
	misfit bool
	// offeredTo and asksFor are the values of transfer-to and transfer-from.
	offeredTo, asksFor string
}

func (s *service) spellTransfer() {
	if s.offeredTo != "" {
		s.Annotate(setting.TransferToKey, s.offeredTo)
	}
	if s.asksFor != "" {
		s.Annotate(setting.TransferFromKey, s.asksFor)
	}
}

// mayInherit returns the Services whose load balancer s has a right to.
func (w *world) mayInherit(s *service) []*service {
	return where(w.services, func(old *service) bool {
		restored := old.orphaned && old.slot == s.slot && !w.usedElsewhere(old)
		return old != s && old.heir == nil && (restored || s.givenBy == old)
	})
}

// usedElsewhere reports whether a member is a server that has left the cluster. Its cluster might be the original of this one.
func (w *world) usedElsewhere(s *service) bool {
	return slices.ContainsFunc(w.cloudState.targetsOf(s), func(a netip.Addr) bool { return slices.Contains(w.foreignIPs, a) })
}

// marksSay reports whether an object has the mark of s, with the note that it was old's.
func (w *world) marksSay(s, old *service) bool {
	var marks []string
	for _, b := range w.cloudState.balancers {
		marks = append(marks, b.mark)
		for _, l := range b.listeners {
			marks = append(marks, l.mark)
		}
	}
	for _, e := range w.cloudState.entries {
		if e.kind == "DNAT rule" {
			marks = append(marks, fmt.Sprint(e.settings))
		}
	}
	note := "from=" + cloud.TransferDigest(string(old.UID))
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(mark, string(s.UID)) && strings.Contains(mark, note) })
}

// auditTransfer follows a write. It returns the former owners whose objects its Service may change before it has their load balancer.
func (w *world) auditTransfer(a act, before cloudState) (touchable []*service) {
	s := a.by
	for _, old := range slices.Concat(a.entitledTo, w.mayInherit(s)) {
		switch {
		case old.heir != nil:
		case w.marksSay(s, old):
			w.inherit(s, old, before)
		case old.inherited, old.class == dnat:
			// An earlier transfer is finished first. Where a rule cannot be changed, it is replaced.
			touchable = append(touchable, old)
		}
	}
	if old := s.givenBy; old != nil && old.heir == s && !old.gone {
		w.auditHandOver(s, before)
	}
	return touchable
}

func (w *world) inherit(s, old *service, before cloudState) {
	w.note("    %s has the load balancer of %s", s, old)
	old.heir, s.inherited = s, true
	for _, state := range []cloudState{before, w.cloudState} {
		for id, e := range state.entries {
			// Unless its security rules move too, a former owner that lives removes them itself.
			if e.owner == old && (old.gone || w.platform.rulesMove || !strings.HasPrefix(e.kind, "security")) {
				e.owner = s
				state.entries[id] = e
			}
		}
	}
	differs := func(was intent) bool {
		return was.class != s.class || was.host != s.host || was.families != s.families || was.members != s.members ||
			was.public != s.public || was.named != s.named || was.sizing != s.sizing || was.ownRules != s.ownRules
	}
	s.misfit = old.misfit || old.tampered || old.deleted && old.gone || old.mistake != nil || slices.ContainsFunc(old.standing, differs)
	s.standing, s.opened, s.tampered = slices.Concat(old.standing, s.standing), old.opened, old.tampered
	s.born, s.refamilied, s.lostTagKeys = old.born, old.refamilied || old.born != s.families, true
	s.everIPv6, s.everKept, s.everRanged = s.everIPv6 || old.everIPv6, s.everKept || old.everKept, s.everRanged || old.everRanged
	// From here on, the address is the one that DNS points to.
	s.mayMove = s.misfit || old.mayMove
}

// auditHandOver requires that each port keeps a member that serves, while both Services live.
func (w *world) auditHandOver(s *service, before cloudState) {
	serves := func(l listener) bool {
		return slices.ContainsFunc(l.members, func(m member) bool { return m.active && (m.proven || !l.probed) })
	}
	are := w.cloudState.listenersOf(s)
	for id, was := range before.listenersOf(s) {
		if serves(was) && !serves(are[id]) {
			w.violate("port %d lost its last member that serves, on its way from %s to %s", was.port, s.givenBy, s)
		}
	}
}

// admittedByFormerGroup reports whether the client gets in through a group that the user wrote for a former owner.
// As after an edit, a balancer stays in its groups while the Service names none. The Service must not be Ready then.
func (w *world) admittedByFormerGroup(s *service, client netip.Addr) bool {
	return !s.ownRules && !s.Verdict.Ready && slices.ContainsFunc(w.services, func(old *service) bool {
		return old.heir == s && (old.ownRules && old.welcomes(client) || w.admittedByFormerGroup(old, client))
	})
}

// mustInherit reports whether nothing stands between a restored Service and its predecessor's load balancer.
func (w *world) mustInherit(s, old *service) bool {
	sole := len(where(w.orphans(), func(o *service) bool { return o.slot == s.slot })) == 1
	same := !slices.ContainsFunc(slices.Concat(old.standing, s.standing), func(asked intent) bool {
		return asked.class != s.class || asked.public != s.public || asked.named != s.named || asked.members != nodeMembers
	})
	return w.platform.transfers(s.class) && sole && same && !old.misfit && !w.usedElsewhere(old) && s.mistake == nil && !w.unenforceable(s.intent)
}

// successorTo creates a Service under another name, which asks for the load balancer of old. It has node ports and pods of its own.
func (w *world) successorTo(old *service, slot int) *service {
	asked := old.intent
	asked.ports, asked.pods = nil, nil
	for _, p := range old.ports {
		asked.ports = append(asked.ports, w.newPort(p.base))
	}
	for _, n := range w.Nodes {
		asked.pods = append(asked.pods, w.newPod(n.Name))
	}
	s := w.create(slot, asked)
	s.givenBy, s.asksFor = old, old.published().String()
	w.apply(s)
	return s
}

// handOver lets a Service consent, and deletes it at once. Its deletion must wait for the new owner.
func (w *world) handOver(old *service, slot int) *service {
	s := w.successorTo(old, slot)
	w.note("%s consents to %s", old, s)
	old.offeredTo = string(s.UID)
	w.apply(old)
	w.remove(old)
	return s
}

// adoptFrom gives the load balancer of a Service that has vanished to one of another name.
func (w *world) adoptFrom(old *service, slot int) *service {
	w.abandon(old)
	s := w.successorTo(old, slot)
	s.adoption = &cloud.Adoption{ID: old.published().String()}
	return s
}

// runAdoption is one round of `hawser adopt`. A person repeats the command until it ends well.
func (w *world) runAdoption(ctx context.Context, s *service) (conclude func()) {
	plan, err := s.MoveMarks(ctx, w.Balancers, *s.adoption)
	return func() {
		w.note("  adoption for %s: %v", s, err)
		if err == nil && s.inherited && !slices.ContainsFunc(plan.Steps, func(step cloud.Step) bool { return step.MovesMark }) {
			s.adoption = nil
		}
		w.requireNoViolation()
	}
}

// endTransfer works until the Service has the address, and then drops its annotation.
func (w *world) endTransfer(s *service) {
	w.rest()
	require.Equal(w.T, s.givenBy.addresses(), s.addresses(), "%s has the address of %s", s, s.givenBy)
	s.asksFor = ""
	w.apply(s)
}

func canBeHandedOver(su subject) bool {
	return su.plain() && (su.class.ownsBalancer() || su.class == onExistingELB)
}

func serveForTransfer(w *world, su subject) *service {
	old := createRich(w, su, 0)
	// An address that the user lends belongs to one slot.
	old.named = false
	w.apply(old)
	w.rest()
	return old
}

// transferService moves a load balancer that serves, under the faults in force.
func (h *history) transferService() {
	h.comeToRest()
	free, ok := first([]int{0, 1, 2}, func(slot int) bool {
		return !slices.ContainsFunc(slices.Concat(h.present(), h.orphans()), func(s *service) bool { return s.slot == slot })
	})
	old, found := first(h.present(), func(s *service) bool {
		simple := s.mayVanish() && !s.named && s.mistake == nil && h.predictable(s) && !h.hindered
		return simple && s.inForce() && s.proven && h.platform.transfers(s.class) && canBeHandedOver(subject{class: s.class})
	})
	if !ok || !found {
		return
	}
	s := pick(h, h.handOver, h.adoptFrom)(old, free)
	for range h.IntN(4) {
		h.fail()
	}
	h.catchUp()
	h.endTransfer(s)
}
