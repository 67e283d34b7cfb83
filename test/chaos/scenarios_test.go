package chaos

import (
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/rig"
)

// subject is the kind of Service that a scenario is played with.
type subject struct {
	class    class
	families families
	members  memberKind
}

func (su subject) String() string {
	return strings.Join(where([]string{string(su.class), string(su.families), string(su.members)}, func(s string) bool { return s != "" }), ",")
}

func (su subject) plain() bool { return su == subject{class: su.class} }

// scenario brings a world to the moment before the work that is interrupted.
type scenario struct {
	name    string
	prepare func(*world, subject)
	// suits tells the subjects that it is run for, and sampled those for which the default run takes only a sample.
	suits, sampled func(subject) bool
}

func everySubject(subject) bool { return true }

func notPlain(su subject) bool {
	return !su.plain() || su.class == onExistingELB || su.class == onExistingNLB
}

var scenarios = []scenario{
	{"create", func(w *world, su subject) { createRich(w, su, 0) }, everySubject, notPlain},
	// An edit on an existing load balancer is long, and much like an owner's.
	{"edit", editRich, everySubject, func(su subject) bool { return !su.plain() || su.class.usesExistingBalancer() }},
	{"grow", resize(sizing{small, 1, false}, sizing{large, 2, true}), canBeResized, func(su subject) bool { return su.class != dedicated }},
	{"shrink", resize(sizing{large, 2, true}, sizing{small, 0, true}), canBeResized, everySubject},
	{"encrypt", reencrypt(encryption{}, encryption{customPolicy, true, true}), offersEncryption, everySubject},
	{"decrypt", reencrypt(encryption{customPolicy, true, true}, encryption{policy: predefinedPolicy}), offersEncryption, everySubject},
	// Only Hawser has Services on existing load balancers, and pods as members.
	{"adopt", adoptRich, func(su subject) bool { return su.plain() && !su.class.usesExistingBalancer() }, notPlain},
	{"replace", replaceBackends, func(su subject) bool { return su.class.ownsBalancer() }, func(su subject) bool {
		return su != subject{class: lb} && su != subject{class: nlb}
	}},
	{"go private", goPrivate, canBecomePrivate, everySubject},
	{"go public again", goPublicAgain, func(su subject) bool { return su.plain() && canBecomePrivate(su) }, everySubject},
	{"delete", func(w *world, su subject) { w.remove(serveRich(w, su)) }, everySubject, notPlain},

	{"create together", func(w *world, su subject) { createTogether(w, su) }, sharesBalancer, everySubject},
	{"edit together", editTogether, sharesBalancer, everySubject},
	{"delete together", func(w *world, su subject) { deleteAll(w, createTogether(w, su)...) }, sharesBalancer, everySubject},
	{"delete while shared", deleteWithSharer, func(su subject) bool { return su.plain() && su.class.gainsPublicAddress() }, everySubject},

	{"restore", func(w *world, su subject) { restoreRich(w, su, false) }, everySubject, everySubject},
	{"restore with status", func(w *world, su subject) { restoreRich(w, su, true) }, everySubject, everySubject},
	{"hand over", func(w *world, su subject) { w.handOver(serveForTransfer(w, su), 1) }, canBeHandedOver, everySubject},
	{"hawser adopt", func(w *world, su subject) { w.adoptFrom(serveForTransfer(w, su), 1) }, canBeHandedOver, everySubject},
	{"sweep", abandonRich, everySubject, everySubject},
}

func sharesBalancer(su subject) bool { return su.plain() && !su.class.ownsBalancer() }

// probesPassed is time enough for every backend's health to be known.
const probesPassed = 3 * time.Minute

// createRich asks for everything that the class can have.
func createRich(w *world, su subject, slot int) *service {
	c := su.class
	asked := intent{class: c, families: su.families, members: su.members, shift: slot, ports: []port{w.newPort(webPort), w.newPort(securePort)}, mode: allRules}
	asked.pods = []pod{w.newPod("node-1"), w.newPod("node-2")}
	if c != dnat {
		// Where the public address is an EIP, it needs IPv4.
		asked.public = c.ownsBalancer() && (!c.gainsPublicAddress() || su.families != ipv6Only)
		asked.restrict(visitors)
	}
	if asked.canEndTLS() {
		asked.secret = 1
	}
	if su == (subject{class: nlb}) {
		// The other classes of its cloud cover security lists, the policy Cluster and new addresses.
		asked.mode, asked.local, asked.named = groupRules, true, true
	}
	return w.create(slot, asked)
}

// restrict admits these IPv4 ranges, and visitors over IPv6 if the Service has that family.
func (s *intent) restrict(ranges ...string) {
	if s.families != ipv4Only {
		ranges = append(ranges, visitorsIPv6)
	}
	s.ranges = slices.Sorted(slices.Values(ranges))
}

func serveRich(w *world, su subject) *service {
	s := createRich(w, su, 0)
	w.drain()
	return s
}

func editRich(w *world, su subject) { editAll(w, serveRich(w, su)) }

// editAll swaps a port, a node port, a node and a pod, renews the certificate and changes the ranges, all at once.
func editAll(w *world, s *service) {
	s.ports = []port{w.newPort(securePort), w.newPort(s.bases()[2])}
	if s.class != dnat {
		s.restrict(others, visitors)
		s.otherAlgorithm = true
	}
	if s.secret > 0 {
		s.secret = 2
	}
	// Where there are both, the rules move from lists to groups or back.
	if slices.Contains(w.platform.modes(s.class), groupRules) {
		s.mode = map[mode]mode{allRules: groupRules, groupRules: allRules}[s.mode]
	}
	s.pods = []pod{s.pods[1], w.newPod("node-2")}
	w.Node("node-1").Excluded = cloud.ExcludedByLabel
	w.apply(s)
}

// replaceBackends excludes every node that serves and adds another, to which the pods move.
func replaceBackends(w *world, su subject) {
	s := createRich(w, su, 0)
	s.ports = s.ports[1:]
	w.apply(s)
	w.drain()
	time.Sleep(probesPassed)
	for i := range w.Nodes {
		w.Nodes[i].Excluded = cloud.ExcludedScaledDown
	}
	w.provider.join("joined")
	s.pods = where(s.pods, func(pod) bool { return su.members != nodeMembers })
	for i := range s.pods {
		s.pods[i].leaving = true
	}
	s.pods = append(s.pods, w.newPod("joined"))
	w.apply(s)
	w.readCloud(nil)
}

// createTogether makes two Services that write to one load balancer or gateway, at the same time.
func createTogether(w *world, su subject) []*service {
	s, other := createRich(w, su, 0), createRich(w, su, 1)
	w.concurrent, other.pace = true, pace{lag: 7 * time.Millisecond}
	return []*service{s, other}
}

func editTogether(w *world, su subject) {
	both := createTogether(w, su)
	w.drain()
	for _, s := range both {
		editAll(w, s)
	}
}

func deleteAll(w *world, services ...*service) {
	w.drain()
	for _, s := range services {
		w.remove(s)
	}
}

// deleteWithSharer deletes the owner of a load balancer and its sharer at the same time.
func deleteWithSharer(w *world, su subject) {
	owner := serveRich(w, su)
	asked := w.sharerOf(owner)
	asked.shift, asked.ports, asked.mode = 1, []port{w.newPort(webPort)}, allRules
	w.concurrent = true
	deleteAll(w, owner, w.create(1, asked))
}

// restoreRich restores a Service. If that cannot take its old load balancer back, a person then deletes it.
func restoreRich(w *world, su subject, withStatus bool) {
	old := serveRich(w, su)
	w.rest()
	w.restore(old, withStatus)
	if w.platform.transfers(su.class) {
		return
	}
	w.rest()
	// The new leader has to find the old load balancer again.
	w.restart()
	w.thenSweep = &sweep{named: []*service{old}}
}

// abandonRich leaves an orphan for the controller's sweep, beside a Service that shows the cluster's id to be right.
func abandonRich(w *world, su subject) {
	w.createPlain(1, w.platform.classes[0])
	w.abandon(serveRich(w, su))
	w.drain()
	require.True(w.T, w.mustSweep(sweep{}, w.orphans()[0]))
	w.thenSweep = &sweep{}
}

// adoptRich leaves a Service as the cloud's own controller would.
func adoptRich(w *world, su subject) {
	s := createRich(w, su, 0)
	address := w.provider.createAsPredecessor(s)
	// What was left has no access list and no TLS.
	left := s.intent
	left.ranges, left.secret = nil, 0
	s.standing = []intent{left, s.intent}
	s.Finalizers, s.Status.LoadBalancer.Ingress = []string{rig.Finalizer}, []corev1.LoadBalancerIngress{{IP: address.String()}}
	w.readCloud(s)
	w.restart()
}
