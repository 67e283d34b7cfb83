package chaos

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/calls"
)

// roomy is a quota that no history reaches.
const roomy = 500

// history is a world in which things happen at random.
type history struct {
	*world
	*rand.Rand
	joined int
	// crowded is set if Services are often neighbours on their ports.
	crowded bool
}

func pick[T any](h *history, choices ...T) T { return choices[h.IntN(len(choices))] }

func (h *history) oneIn(n int) bool { return h.IntN(n) == 0 }

// step does one thing. The controller then gets to most of what is due, but has no time to finish.
func (h *history) step() {
	pick(h,
		h.createService, h.createService, h.deleteService, h.editService, h.editService, h.editService, h.editService,
		h.churnNodes, h.churnNodes, h.churnPods, h.tamper, h.tamper, h.fail, h.fail, h.fail, h.degrade, h.disturb,
		h.makeMistake, h.makeMistake, h.correct, h.settle, h.upset,
	)()
	h.runPrograms()
	for _, s := range h.present() {
		s.pace = h.drawPace()
	}
	h.syncAll(where(h.present(), func(s *service) bool { return s.due && !h.oneIn(3) }))
	time.Sleep(pick(h, 0, 0, time.Second, time.Second, 2*time.Second, 6*time.Second, 30*time.Second))
	// A port that a write has opened may answer only now that its members have passed a probe.
	h.intrude("a pause")
	h.requireNoViolation()
}

// drawPace gives times of the order of a call, so that any call of one worker can fall between two of another.
func (h *history) drawPace() pace {
	if !h.concurrent {
		return pace{}
	}
	return pace{delay: time.Duration(pick(h, 0, h.IntN(100), h.IntN(500))) * time.Millisecond, lag: time.Duration(pick(h, 0, 0, 7, 50)) * time.Millisecond}
}

func (h *history) disturb() { pick(h, h.restart, h.checkForDrift, h.checkForDrift, h.comeToRest)() }

// upset does one of the things that are rare, and take long.
func (h *history) upset() {
	pick(h, h.stall, h.restoreService, h.transferService, h.abandonService, h.sweepOrphans)()
}

// settle gives Hawser the time to finish, so that the mistakes to come meet Services that serve.
func (h *history) settle() { pick(h, h.comeToRest, h.catchUp)() }

// catchUp leaves the faults in force.
func (h *history) catchUp() {
	const rounds = 4
	for range rounds {
		h.syncAll(where(h.present(), func(s *service) bool { return s.due }))
		time.Sleep(20 * time.Second)
	}
}

// comeToRest leaves mistakes and conflicts as they are.
func (h *history) comeToRest() {
	for _, s := range h.present() {
		// Backends that pass their probe stay until one of the new ones does, and that takes a pod.
		if nodes, _ := h.backends(s); s.local && h.platform.probesFindPods && len(nodes) > 0 && !slices.ContainsFunc(nodes, s.isReadyOn) {
			s.pods = append(s.pods, h.newPod(nodes[0].Name))
		}
		h.apply(s)
	}
	h.rest()
}

// living returns a Service that is not being deleted. If there is none, it creates one where it can.
func (h *history) living() *service {
	living := where(h.present(), func(s *service) bool { return !s.deleted })
	if len(living) == 0 {
		h.createService()
		return nil
	}
	return pick(h, living...)
}

func (h *history) createService() {
	slot := h.IntN(slots)
	if slices.ContainsFunc(h.present(), func(s *service) bool { return s.slot == slot }) {
		return
	}
	asked := intent{class: pick(h, h.platform.classes...)}
	// Services that sync at the same time matter most where they write to one load balancer.
	if sharing, ok := first(h.present(), func(s *service) bool { return !s.class.ownsBalancer() }); ok && h.concurrent && h.oneIn(2) {
		asked.class = sharing.class
	}
	asked.members = pick(h, h.platform.members(asked.class)...)
	if owner, ok := first(h.present(), h.canHost); ok && !h.oneIn(3) {
		asked = h.sharerOf(owner)
	}
	c := asked.class
	asked.shift, asked.terse, asked.rangesAnnotated = slot, h.oneIn(2), h.oneIn(2)
	asked.ports = []port{h.newPort(pick(h, asked.bases()...))}
	if h.crowded {
		asked.shift, asked.ports[0].base = 0, webPort
	}
	if h.dualStack && asked.members != routedPods {
		asked.families = pick(h, c.families()...)
	}
	asked.named = c.ownsBalancer() && asked.families != ipv6Only && h.oneIn(5)
	if h.platform.rulesAdmit {
		asked.mode = pick(h, h.platform.modes(c)...)
		if c.ownsBalancer() && h.oneIn(6) {
			asked.mode, asked.ownRules = backRules, true
		}
	}
	if h.shutNodes && !asked.automatic() {
		asked.mode = allRules
	}
	if c != dnat && h.oneIn(3) {
		h.changeRanges(&asked)
	}
	if asked.canEndTLS() && h.oneIn(3) {
		asked.secret, asked.ports = 1, append(where(asked.ports, func(p port) bool { return p.base != securePort }), h.newPort(securePort))
	}
	asked.public = !c.gainsPublicAddress() && c.ownsBalancer() && !asked.named && !h.oneIn(3)
	asked.pods = []pod{h.newPod(pick(h, h.Nodes...).Name)}
	for range h.IntN(7) {
		h.edit(&asked)
	}
	s := h.create(slot, asked)
	if h.oneIn(6) {
		h.mistype(s)
		h.apply(s)
	}
}

// newPort often takes a node port that another Service has given back.
func (h *history) newPort(base int) port {
	if len(h.freed) == 0 || h.oneIn(3) {
		return h.world.newPort(base)
	}
	last := len(h.freed) - 1
	p := port{base, h.freed[last]}
	h.freed = h.freed[:last]
	return p
}

func (h *history) deleteService() {
	if s := h.living(); s != nil {
		h.remove(s)
		// As when a namespace is deleted, those that share a load balancer often go together.
		for _, other := range where(h.present(), func(o *service) bool { return !o.deleted && h.shareBalancer(s, o) && h.oneIn(2) }) {
			h.remove(other)
		}
	}
}

func (h *history) editService() {
	s := h.living()
	if s == nil {
		return
	}
	h.applyEdits(s, 1+h.IntN(2))
	// Neighbours that must agree on their ranges are often edited together.
	if h.crowded && s.class != dnat && h.oneIn(3) {
		for _, other := range where(h.present(), func(o *service) bool { return o != s && !o.deleted && o.class != dnat }) {
			other.ranges = s.ranges
			h.applyEdits(other, 0)
		}
	}
}

func (h *history) applyEdits(s *service, n int) {
	before := s.intent
	for range n {
		h.edit(&s.intent)
	}
	s.mayMove = s.mayMove || s.public != before.public || s.internal != before.internal || s.families != before.families
	h.apply(s)
	h.note("edit %s: %+v", s.Name, s.intent)
}

func (h *history) edit(w *intent) {
	edits := []func(){
		func() { h.togglePort(w) },
		func() { h.togglePort(w) },
		func() { h.changeNodePort(w) },
		func() { w.local = !w.local },
		func() { h.changeMode(w) },
	}
	ranges := func() { h.changeRanges(w) }
	if w.class != dnat {
		edits = append(edits, ranges, ranges, ranges, func() { w.otherAlgorithm = !w.otherAlgorithm })
	} else if len(w.ranges) > 0 || h.oneIn(3) {
		// A gateway cannot filter clients, so this is rare.
		edits = append(edits, ranges)
	}
	needsIPv4 := w.families == ipv6First && (w.public || w.named)
	if h.dualStack && w.members != routedPods && !w.hosts && slices.Contains(w.class.families(), w.families.toggled()) && !needsIPv4 && h.oneIn(2) {
		edits = append(edits, func() { w.families = w.families.toggled() })
	}
	if w.members != routedPods && w.host == "" && slices.Contains(h.platform.members(w.class), subnetPods) && h.oneIn(2) {
		edits = append(edits, func() { w.members = pick(h, nodeMembers, subnetPods) })
	}
	if w.class.ownsBalancer() {
		edits = append(edits, func() { h.changeSizing(w) }, func() { h.changeSizing(w) })
	}
	if w.class.endsTLS() {
		edits = append(edits, func() { w.secret = h.IntN(3) }, func() { w.secret = 1 + h.IntN(2) })
	}
	if w.endsTLS() {
		encrypt := func() { h.changeEncryption(w) }
		edits = append(edits, encrypt, encrypt, encrypt)
	}
	if w.class.gainsPublicAddress() {
		edits = append(edits, w.becomePublic, w.becomePublic, w.becomePublic, w.becomePrivate, func() { w.keepsAddress = !w.keepsAddress && !w.hosts })
	}
	if w.class != dnat && h.platform.probesOptional {
		edits = append(edits, func() { w.unprobed = !w.unprobed })
	}
	if h.platform.rulesAdmit {
		edits = append(edits, func() { h.changeMode(w) })
	}
	pick(h, edits...)()
	if !w.canEndTLS() {
		w.secret = 0
	}
}

func (h *history) changeRanges(w *intent) {
	w.ranges = pick(h, nil, []string{visitors}, []string{others}, []string{others, visitors})
	if len(w.ranges) > 0 && w.families != ipv4Only && !h.oneIn(3) {
		w.ranges = slices.Sorted(slices.Values(append(w.ranges, visitorsIPv6)))
	}
}

func (h *history) changeNodePort(w *intent) {
	i := h.IntN(len(w.ports))
	w.ports = slices.Clone(w.ports)
	w.ports[i] = h.newPort(w.ports[i].base)
}

func (h *history) changeMode(w *intent) {
	if h.shutNodes && (!w.terse || w.class == dnat) {
		return
	}
	w.mode = pick(h, where(h.platform.modes(w.class), func(m mode) bool { return m != w.mode })...)
}

func (h *history) togglePort(w *intent) {
	base := pick(h, w.bases()...)
	if rest := where(w.ports, func(p port) bool { return p.base != base }); len(rest) == len(w.ports) {
		w.ports = slices.Concat(rest, []port{h.newPort(base)})
	} else if len(rest) > 0 {
		w.ports = rest
	}
}

func (h *history) churnNodes() {
	const most = 4
	i := h.IntN(len(h.Nodes))
	node := &h.Nodes[i]
	switch kind := h.IntN(6); {
	case kind == 5:
		h.replaceNodes()
	case kind == 0 && len(h.Nodes) < most || len(h.Nodes) == 1:
		h.joinNode()
	case kind <= 1:
		h.note("%s leaves", node.Name)
		if h.oneIn(2) {
			h.note("and its server is deleted")
			require.NoError(h.T, h.provider.destroy(*node))
		} else {
			h.foreignIPs = append(h.foreignIPs, node.InternalIPs...)
		}
		h.Nodes = slices.Delete(h.Nodes, i, i+1)
	case kind == 2:
		node.Ready = !node.Ready
		h.note("%s is ready: %t", node.Name, node.Ready)
	default:
		node.Excluded = pick(h, "", cloud.ExcludedByLabel, cloud.ExcludedScaledDown)
		h.note("%s is excluded: %q", node.Name, node.Excluded)
	}
	h.readCloud(nil)
	for _, s := range h.present() {
		s.due = true
	}
}

func (h *history) joinNode() {
	h.joined++
	h.note("joined-%d joins", h.joined)
	h.provider.join(fmt.Sprint("joined-", h.joined))
}

// replaceNodes leaves one node eligible, which no load balancer has probed yet.
func (h *history) replaceNodes() {
	h.note("all nodes are excluded")
	for i := range h.Nodes {
		h.Nodes[i].Excluded = cloud.ExcludedScaledDown
	}
	h.joinNode()
}

func (h *history) churnPods() {
	s := h.living()
	if s == nil {
		return
	}
	s.pods = where(s.pods, func(p pod) bool { return !p.leaving && !h.oneIn(4) })
	for i := range s.pods {
		s.pods[i].leaving = h.oneIn(2)
	}
	for range h.IntN(3) {
		s.pods = append(s.pods, h.newPod(pick(h, h.Nodes...).Name))
	}
	h.apply(s)
	h.note("pods of %s: %+v", s.Name, s.pods)
}

// change is something that a person could do in the console.
type change struct {
	what string
	do   func()
}

// tamper changes one of a Service's objects. It never removes an object's last mark, which would make it another's.
func (h *history) tamper() {
	s := h.living()
	// Without its load balancer, a Service would get the one that it was refused.
	if s == nil || s.mistake.is(immutable) {
		return
	}
	h.readCloud(nil)
	changes := h.provider.changes(h, s)
	if len(changes) == 0 {
		return
	}
	c := pick(h, changes...)
	h.note("console, on %s: %s", s.Name, c.what)
	c.do()
	s.tampered, s.proven = true, false
	h.readCloud(s)
}

// fail arms a fault for some of the calls to come.
func (h *history) fail() {
	scope := pick(h, append([]string{"", "", "List"}, h.platform.verbs...)...)
	match := func(call calls.Call) bool { return strings.Contains(call.Operation, scope) }
	skip := h.IntN(4)
	if scope == "" || scope == "List" {
		skip = h.IntN(16)
	}
	if h.platform.asynchronous && h.oneIn(4) {
		h.note("mishap in a %q call", scope)
		h.injectMishap(func(call calls.Call) bool { return match(call) && h.provider.mishapOf(call) != nil })
		return
	}
	if h.oneIn(8) {
		var seen atomic.Int32
		h.delayAt(func(call calls.Call) bool { return match(call) && int(seen.Add(1)) > skip%4 })
		h.note("a %q write takes effect late, after %d", scope, skip%4)
		return
	}
	if h.oneIn(5) {
		var seen atomic.Int32
		after := h.oneIn(2)
		h.crashAt(func(call calls.Call) bool { return match(call) && int(seen.Add(1)) == skip+1 }, after)
		h.note("crash in %q call %d, after it: %t", scope, skip+1, after)
		return
	}
	fault := pick(h,
		calls.Fault{Status: http.StatusTooManyRequests}, calls.Fault{Status: http.StatusInternalServerError},
		calls.Fault{Status: http.StatusServiceUnavailable},
		calls.Fault{Status: http.StatusUnauthorized}, calls.Fault{Status: http.StatusNotFound}, calls.Fault{Hang: true},
		calls.Fault{LoseReply: true}, calls.Fault{LoseReply: true}, calls.Fault{LoseReply: true, Status: http.StatusGatewayTimeout},
	)
	fault.Match, fault.Skip, fault.Times = match, skip, pick(h, 1, 1, 1, 3, 9)
	h.inject(fault)
	h.note("fault in %d %q calls after %d: status %d, hangs %t, applied %t", fault.Times, scope, skip, fault.Status, fault.Hang, fault.LoseReply)
}

// degrade starts or ends the troubles that last.
func (h *history) degrade() {
	switch h.IntN(4) {
	case 0:
		h.note("all faults end")
		h.heal()
	case 1:
		h.hindered = true
		h.provider.hinder(h)
	default:
		h.note("listings lag")
		h.lagLists(listLag)
	}
}
