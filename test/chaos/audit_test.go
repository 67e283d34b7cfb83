package chaos

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"hawser.io/hawser/sandbox/calls"
)

// act is a write, with what could be known when it was sent. It is judged by that, also if it takes effect later.
type act struct {
	operation string
	by        *service
	// asked is a copy of the Service, and eligible is set if it had a backend to send traffic to.
	asked    service
	eligible bool
	// conventional is set if the model knew which objects the Service should have.
	conventional bool
	// seen holds the Service's listeners, with the health of their members.
	seen map[string]listener
	// beside holds the acts of other workers whose changes the write may carry too.
	beside []act
	// entitledTo holds the Services whose load balancer it had a right to when the cloud accepted the write.
	// A Node may leave before the work request ends.
	entitledTo []*service
}

// sentWrite is a write on its way to the cloud.
type sentWrite struct {
	act
	// release is set if the write hangs, and is to go on once its caller has given up.
	release atomic.Pointer[func()]
}

func (w *world) actFor(s *service) act {
	if !w.platform.asynchronous {
		// The members' health changes by itself.
		w.readCloud(nil)
	}
	serving, _ := w.targets(s, s.ports[0])
	a := act{by: s, asked: *s, eligible: len(serving) > 0, conventional: w.conventional(s), seen: w.cloudState.listenersOf(s)}
	a.asked.ports, a.asked.pods = slices.Clone(s.ports), slices.Clone(s.pods)
	return a
}

func (w *world) sentAs(call calls.Call) *sentWrite {
	write, _ := w.sent.Load(call.Time.UnixNano())
	return write.(*sentWrite)
}

func (w *world) violate(format string, args ...any) {
	w.violationsMu.Lock()
	defer w.violationsMu.Unlock()
	if violation := fmt.Sprintf(format, args...); !slices.Contains(w.violations, violation) {
		w.violations = append(w.violations, violation)
	}
}

// auditCall audits a write that the cloud has just accepted.
func (w *world) auditCall(call calls.Call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	a := w.sentAs(call).act
	w.note("    %s %s for %s", call.Operation, path.Base(call.Path), a.by)
	w.lastWrite, a.by.provenFor = time.Now(), ""
	a.by.deleted = a.by.deleted || a.by.orphaned && a.asked.deleted
	if a.by.followed.IsZero() && changesBackends(call) {
		a.by.followed = time.Now()
	}
	a.operation, a.entitledTo = call.Operation, w.mayInherit(a.by)
	if call.Operation != w.platform.sharedWrite {
		a.beside = nil
	}
	w.audit(a)
	a.seen = w.cloudState.listenersOf(a.by)
	w.accepted[time.Now().UnixNano()] = a
}

// auditEffect audits the write that was accepted at that time again, now that the cloud has finished with it.
func (w *world) auditEffect(accepted time.Time, outcome string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	a := w.accepted[accepted.UnixNano()]
	w.note("    %s for %s ends: %s", a.operation, a.by.Name, outcome)
	w.audit(a)
}

// audit holds what a write has changed to the promises.
func (w *world) audit(a act) {
	before, authors := w.readCloud(a.by), []*service{a.by}
	authors = append(authors, w.auditTransfer(a, before)...)
	for _, other := range a.beside {
		authors = append(authors, other.by)
		w.cloudState.credit(other.by, before)
	}
	for id, was := range before.entries {
		is, exists := w.cloudState.entries[id]
		if !slices.Contains(authors, was.owner) && !was.common && (!exists || !reflect.DeepEqual(was.settings, is.settings)) {
			w.violate("%s for %s touched another's %s: %+v", a.operation, a.by, was.kind, was.settings)
		}
	}
	w.auditAddresses(a, before)
	w.intrude(a.operation + " for " + a.by.Name)
	w.auditService(a, before)
	for _, other := range a.beside {
		other.operation = a.operation
		w.auditService(other, before)
	}
}

func (w *world) auditService(a act, before cloudState) {
	s := a.by
	w.auditOwned(s)
	were, are := before.listenersOf(s), w.cloudState.listenersOf(s)
	if a.conventional {
		for id, is := range are {
			w.auditAccess(a, were[id], is)
		}
	}
	if a.asked.mustKeepAddress() && before.hasEIP(s.published()) && !w.cloudState.hasEIP(s.published()) {
		w.violate("%s released the address that %s was to keep", a.operation, s.Name)
	}
	if a.asked.deleted {
		return
	}
	if a.conventional {
		for id, was := range were {
			w.auditPort(a, was, are[id])
		}
	}
}

// auditAddresses requires that no write, for whomever, takes away an address at which a Service has a listener.
func (w *world) auditAddresses(a act, before cloudState) {
	for _, s := range where(w.present(), func(s *service) bool { return !s.deleted && (s == a.by || len(before.frontendsOf(s)) > 0) }) {
		for _, address := range s.addresses() {
			if s == a.by && isPublic(address) && s.askedToBePrivate() {
				continue
			}
			_, answered := before.balancerAt(address)
			if _, answers := w.cloudState.balancerAt(address); answered && !answers && (address.Is4() || !s.refamilied) {
				w.violate("%s for %s took the published address %s of %s away", a.operation, a.by, address, s)
			}
		}
	}
}

func (w *world) auditOwned(s *service) {
	w.auditSuccessor(s)
	switch owned := w.cloudState.ownedBy(s); {
	case s.gone && !s.orphaned && len(owned) > 0:
		w.violate("%s lost its finalizer and left %v behind", s.Name, owned)
	case owned["load balancer"] > 1:
		w.violate("%s has two load balancers", s.Name)
	}
}

// auditAccess lets a restricted listener appear, or change whom it admits, only to the Service's ranges. was is empty for a new one.
func (w *world) auditAccess(a act, was, is listener) {
	ranges := a.asked.ranges
	if len(ranges) == 0 {
		return
	}
	// New clients may have to wait until another port of the Service is closed or encrypted.
	narrowed := where(ranges, func(r string) bool { return slices.Contains(was.admitted, r) })
	fits := slices.Equal(is.admitted, ranges) || was.id != "" && (slices.Equal(is.admitted, was.admitted) || slices.Equal(is.admitted, narrowed))
	if w.platform.rulesAdmit || a.asked.mistake != nil {
		// Rules come and go in several calls, and a faulty Service only narrows. So any state will do that lets no new client in.
		// A write can take effect after a later edit, by when a neighbour may admit the clients that this edit welcomes.
		known := slices.Concat(ranges, was.admitted, a.by.clientsOver(dualStack.list()...))
		fits = !slices.ContainsFunc(is.admitted, func(r string) bool { return !slices.Contains(known, r) })
	}
	if !fits {
		w.violate("%s: port %d of %s admits %q, not %q", a.operation, is.port, a.by.Name, is.admitted, ranges)
	}
	if was.id == "" && w.unenforceable(a.asked.intent) {
		w.violate("port %d of %s was opened although nothing enforces its ranges", is.port, a.by.Name)
	}
}

// auditPort requires that a port which is still wanted keeps its clients and a member. Only a change of protocol needs a gap.
func (w *world) auditPort(a act, was, is listener) {
	p, wanted := a.asked.portAt(was.port)
	if !wanted || a.asked.protocol(p) != was.protocol || !was.takesTraffic() || !a.eligible || a.by.tampered {
		return
	}
	shutOut := func(r string) bool { return slices.Contains(was.admitted, r) && !slices.Contains(is.admitted, r) }
	// A write can take effect after a later edit, whose clients then count too.
	both := dualStack.list()
	welcome := where(a.asked.clientsOver(both...), func(r string) bool { return slices.Contains(a.by.clientsOver(both...), r) })
	if !w.leavesShut(a.asked.intent) && !w.leavesShut(a.by.intent) && slices.ContainsFunc(welcome, shutOut) {
		w.violate("%s shut welcome clients out of port %d of %s", a.operation, was.port, a.by.Name)
	}
	// Members on a node port that the Service has given up lead nowhere, or to another's pods.
	// Those of Nodes that have left, or under Local have no pod, go first where there is no room for others.
	answering := w.answering(a.asked.intent)
	counts := func(m member) bool {
		return m.active && m.port == a.asked.memberPort(p) && (!w.hindered || slices.Contains(answering, m.address))
	}
	if slices.ContainsFunc(was.members, counts) && !is.takesTraffic() {
		w.violate("port %d of %s lost its last member although a backend is eligible", was.port, a.by.Name)
	}
	proven := where(a.seen[was.id].members, func(m member) bool { return m.proven && counts(m) && was.sendsTo(m) })
	// Where a write takes effect at once, Hawser may have seen a successor pass its probe since the pass began.
	succeeded := !w.platform.asynchronous && slices.ContainsFunc(is.members, func(m member) bool { return m.active && (m.proven || a.asked.unprobed) })
	// Lack of room excuses the loss of a member, and takes nothing from one that stays.
	stays := func(m member) bool {
		return m.proven && m.active && m.port == a.asked.memberPort(p) && was.sendsTo(m) && is.sendsTo(m)
	}
	if len(proven) > 0 && !slices.ContainsFunc(a.seen[was.id].members, stays) && !succeeded {
		w.violate("port %d of %s lost all its healthy members before another had passed a probe", was.port, a.by.Name)
	}
}
