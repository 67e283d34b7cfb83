package nodes

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/calls"
)

// firstNode stays for the whole history.
const firstNode = "control"

var (
	names     = []string{"a", "b", "c", "d", "e", "f"}
	unmanaged = map[string]string{cloud.ManagedLabel: "false"}
)

// setUp makes a project in which others have servers already, and a cluster of one Node.
func (h *history) setUp() {
	for range h.IntN(6) {
		h.launchUnrelated()
	}
	lag := pick(h, 0, 3*time.Second, 8*time.Second, longestLag)
	h.note("listings lag by %s", lag)
	h.simulator.SetListLag(lag)
	h.addWorker(firstNode)
	if !h.oneIn(4) {
		h.restart()
	}
	h.wait(pick(h, 0, time.Second, time.Minute))
}

// step does one thing, and lets Hawser react, though often not for long enough to finish.
func (h *history) step() {
	pick(h,
		h.scaleUp, h.scaleUp, h.scaleUp, h.scaleUp, h.launchUnrelated, h.launchUnrelated, h.joinOutsider, h.joinOutsider,
		h.replaceServer, h.replaceServer, h.stopServer, h.startServer, h.deleteServer, h.hideServer, h.showServer,
		h.crashKubelet, h.restartKubelet, h.renameNode, h.removeNode, h.registerAgain, h.toggleLabel,
		h.tamper, h.tamper, h.fail, h.fail, h.endFaults, h.restart, h.restart, h.kill, h.rest,
	)()
	h.wait(pick(h, 0, 0, 30*time.Millisecond, time.Second, time.Second, 6*time.Second, 20*time.Second, 70*time.Second))
}

// anyHost returns nil if no machine meets the condition. It spares the first Node's.
func (h *history) anyHost(condition func(*host) bool) *host {
	found := where(h.hosts, func(m *host) bool { return m.kubelet.name != firstNode && condition(m) })
	if len(found) == 0 {
		return nil
	}
	return pick(h, found...)
}

// anyNode returns nil if no Node meets the condition. It spares the first.
func (h *history) anyNode(condition func(*corev1.Node) bool) *corev1.Node {
	found := where(h.allNodes(), func(node *corev1.Node) bool { return node.Name != firstNode && condition(node) })
	if len(found) == 0 {
		return nil
	}
	return pick(h, found...)
}

// freeName returns a name that no Node and no running kubelet has.
func (h *history) freeName() string {
	free := where(names, func(name string) bool { return h.node(name) == nil && !h.kubeletRunsAs(name) })
	if len(free) == 0 {
		return fmt.Sprint("node-", len(h.trace))
	}
	return pick(h, free...)
}

func (h *history) kubeletRunsAs(name string) bool {
	return slices.ContainsFunc(h.hosts, func(m *host) bool { return m.runsKubelet() && m.kubelet.name == name })
}

func (h *history) addHost(m *machine, in *network) *host {
	added := &host{machine: m, label: fmt.Sprintf("%s#%d", m.name, len(h.hosts)), network: in, shownSince: time.Now()}
	h.hosts = append(h.hosts, added)
	return added
}

// launchIn takes one of the given addresses if it can, and otherwise any that is free.
func (h *history) launchIn(in *network, name string, addresses ...netip.Addr) *host {
	spec := serverSpec{name: name, subnet: in.subnet, public: h.oneIn(2)}
	free := where(addresses, func(address netip.Addr) bool {
		return !slices.ContainsFunc(h.hosts, func(m *host) bool { return m.network == in && m.exists() && m.address == address })
	})
	if len(free) > 0 {
		spec.address = pick(h, free...)
	}
	if h.huawei != nil && h.oneIn(5) {
		spec.groups = []string{h.huawei.Cloud.DefaultSecurityGroupID(), h.huawei.groupID}
	}
	m := h.addHost(h.launch(spec), in)
	m.ownGroup = spec.groups != nil
	if h.huawei != nil {
		m.port = h.huawei.port(m.machine).ID
	}
	h.note("launch %s in %s at %s", m, in.name, m.address)
	if m.ownGroup {
		h.note("it has the Nodes' group from the start")
	}
	return m
}

func (h *history) launchUnrelated() {
	name := pick(h, names...)
	if h.oneIn(8) {
		name = firstNode
	}
	h.launchIn(pick(h, h.home(), &h.networks[1], &h.networks[1], &h.networks[2]), name, h.addresses...)
}

func (h *history) scaleUp() { h.addWorker(h.freeName()) }

func (h *history) addWorker(name string) {
	serverName := name
	if h.oneIn(5) {
		serverName = "ecs-" + name
	}
	m := h.launchIn(h.home(), serverName, h.addresses...)
	k := kubelet{name: name, providerID: pick(h, "", "", "", "", "k3s://"+name, m.id)}
	if h.oneIn(2) {
		k.nodeIP = m.address
	}
	h.boot(m, k)
}

func (h *history) joinOutsider() {
	m := h.addHost(h.outsideMachine(h.freeName(), pick(h, h.addresses...)), nil)
	h.note("%s is outside the cloud, at %s", m, m.address)
	k := kubelet{name: m.name, providerID: pick(h, "", "", "", "k3s://"+m.name, "aws:///eu-west-1a/i-0abc"), labels: pick(h, nil, nil, unmanaged)}
	if !h.oneIn(4) {
		k.nodeIP = m.address
	}
	h.boot(m, k)
}

// boot starts a kubelet. Where its flags would leave a controller to guess, it gets those that settle the matter.
func (h *history) boot(m *host, k kubelet) {
	node := k.newNode(m.uuid)
	if existing := h.node(k.name); existing != nil {
		node = existing.DeepCopy()
		k.report(node, m.uuid)
		if h.initializedAs[node.UID] != nil && h.hostOf(existing) != m {
			h.takenOver[node.UID] = true
		}
	}
	if !h.fair(node) {
		h.dropNode(k.name)
		k.providerID, k.labels = m.id, nil
		if m.network == nil {
			k.labels = unmanaged
		}
	}
	h.note("%s joins as %s", m, k)
	h.join(m.machine, k)
	h.noteNodes()
}

func (k kubelet) String() string {
	text := k.name
	if k.nodeIP.IsValid() {
		text += " --node-ip=" + k.nodeIP.String()
	}
	if k.providerID != "" {
		text += " --provider-id=" + k.providerID
	}
	if len(k.labels) > 0 {
		text += " --node-labels=" + labels.FormatLabels(k.labels)
	}
	return text
}

func (h *history) dropNode(name string) {
	if h.node(name) != nil {
		h.note("delete the Node %s", name)
		h.deleteNode(name)
		// The framework may be about to repeat a write to that name, without asking Hawser again.
		h.wait(conflictRetry)
	}
}

// replaceServer lets a new server join under an old one's name. The old Node may or may not be there still.
func (h *history) replaceServer() {
	old := h.anyHost(func(m *host) bool { return m.exists() && m.runsKubelet() && h.mayFallSilent(m) })
	if old == nil {
		return
	}
	pick(h, h.powerDown, h.terminate)(old)
	if h.oneIn(3) {
		h.dropNode(old.kubelet.name)
	}
	h.wait(pick(h, 0, 5*time.Second, 30*time.Second, 70*time.Second))
	m := h.launchIn(h.home(), old.name, pick(h, []netip.Addr{old.address}, h.addresses)...)
	k := old.kubelet
	if k.nodeIP.IsValid() {
		k.nodeIP = m.address
	}
	if k.providerID == old.id {
		k.providerID = m.id
	}
	h.boot(m, k)
}

func (h *history) mayFallSilent(m *host) bool { return !m.hidden() || m.seenHidden }

func (h *history) powerDown(m *host) {
	h.note("stop %s", m)
	m.stopped, m.haltedAt = true, time.Now()
	h.powerOff(m.machine)
}

func (h *history) terminate(m *host) {
	how := pick(h, notFound, shownAsDeleted)
	h.note("delete %s, which the cloud still shows as deleted: %t", m, how == shownAsDeleted)
	m.deleted, m.haltedAt = true, time.Now()
	h.destroy(m.machine, how)
}

func (h *history) stopServer() {
	m := h.anyHost(func(m *host) bool { return m.runs() && h.mayFallSilent(m) })
	if m != nil {
		h.powerDown(m)
	}
}

func (h *history) deleteServer() {
	m := h.anyHost((*host).exists)
	if m != nil {
		h.terminate(m)
	}
}

func (h *history) startServer() {
	m := h.anyHost(func(m *host) bool { return m.exists() && m.stopped })
	if m == nil {
		return
	}
	h.note("start %s", m)
	m.stopped, m.shownSince = false, time.Now()
	h.platform.setRunning(m.id, true)
	if h.canStartKubelet(m) {
		h.boot(m, m.kubelet)
	}
}

func (h *history) hideServer() {
	m := h.anyHost(func(m *host) bool { return m.visible() && m.runsKubelet() && len(h.nodesOf(m)) == 1 })
	if m == nil || !isReady(h.nodesOf(m)[0]) || h.nodesOf(m)[0].Name != m.kubelet.name {
		return
	}
	h.note("hide %s from Hawser's key", m)
	m.show, m.everHidden, m.seenHidden = h.platform.hideServer(m.id), true, false
	if h.oneIn(2) {
		h.rest()
		h.stopKubeletOn(m)
	}
}

func (h *history) showServer() {
	m := h.anyHost((*host).hidden)
	if m != nil {
		h.note("show %s again", m)
		m.show()
		m.show, m.shownSince = nil, time.Now()
	}
}

func (h *history) stopKubeletOn(m *host) {
	h.note("the kubelet of %s falls silent", m)
	h.silence(m.machine)
}

func (h *history) crashKubelet() {
	m := h.anyHost(func(m *host) bool { return m.runsKubelet() && h.mayFallSilent(m) })
	if m != nil {
		h.stopKubeletOn(m)
	}
}

// canStartKubelet keeps two kubelets from running under one name, and one outside the cloud from taking over a server's Node.
func (h *history) canStartKubelet(m *host) bool {
	if m.kubelet.name == "" || m.stopped || m.deleted || m.hidden() || !m.runsKubelet() && h.kubeletRunsAs(m.kubelet.name) {
		return false
	}
	node := h.node(m.kubelet.name)
	return node == nil || h.hostOf(node).network == m.network
}

func (h *history) restartKubelet() {
	m := h.anyHost(h.canStartKubelet)
	if m != nil {
		h.boot(m, m.kubelet)
	}
}

// renameNode leaves the machine's old Node behind.
func (h *history) renameNode() {
	m := h.anyHost(h.canStartKubelet)
	if m != nil {
		k := m.kubelet
		k.name = h.freeName()
		h.boot(m, k)
	}
}

func (h *history) removeNode() {
	node := h.anyNode(func(*corev1.Node) bool { return true })
	if node == nil {
		return
	}
	h.dropNode(node.Name)
	m := h.hostOf(node)
	if m.kubelet.name == node.Name {
		h.silence(m.machine)
	}
}

// registerAgain is the remedy for a Node that has another server's providerID.
func (h *history) registerAgain() {
	m := h.anyHost(h.canStartKubelet)
	if m != nil {
		h.dropNode(m.kubelet.name)
		h.wait(pick(h, 0, time.Second))
		h.boot(m, m.kubelet)
	}
}

func (h *history) toggleLabel() {
	node := h.anyNode(func(node *corev1.Node) bool { return !h.hostOf(node).deleted && !h.hostOf(node).hidden() })
	if node == nil {
		return
	}
	toggle := func(node *corev1.Node) {
		if labelledOutside(node) {
			delete(node.Labels, cloud.ManagedLabel)
		} else {
			node.Labels[cloud.ManagedLabel] = "false"
		}
	}
	node = node.DeepCopy()
	toggle(node)
	if h.fair(node) {
		h.note("label the Node %s %s=%s", node.Name, cloud.ManagedLabel, node.Labels[cloud.ManagedLabel])
		h.editNode(node.Name, toggle)
	}
}

func (h *history) fail() {
	fault := pick(h,
		calls.Fault{Status: http.StatusInternalServerError}, calls.Fault{Status: http.StatusServiceUnavailable},
		calls.Fault{Status: http.StatusTooManyRequests}, calls.Fault{Hang: true}, calls.Fault{LoseReply: true},
	)
	fault.Skip, fault.Times = h.IntN(4), pick(h, 1, 1, 3, 10, 0)
	if h.huawei != nil {
		fault.Service = pick(h, "", "ecs", "vpc")
	}
	which := pick(h, "calls", "calls", "writes")
	fault.Match = func(call calls.Call) bool { return call.Write || which == "calls" }
	h.note("after %d, %d %s to %q fail (0 is all): status %d, hang %t, lost reply %t", fault.Skip, fault.Times, which,
		fault.Service, fault.Status, fault.Hang, fault.LoseReply)
	h.faultEnds = append(h.faultEnds, h.simulator.Inject(fault))
}

func (h *history) endFaults() {
	if len(h.faultEnds) > 0 {
		h.note("the faults end")
	}
	for _, end := range h.faultEnds {
		end()
	}
	h.faultEnds = nil
}

func (h *history) running() bool { return h.process != nil && h.process.ctx.Err() == nil }

func (h *history) restart() {
	if h.running() {
		// The next leader has to wait for the lease.
		h.note("Hawser stops")
		h.stop()
		h.wait(15 * time.Second)
	}
	h.note("Hawser starts")
	h.start()
}

// kill ends Hawser now, or between its next cloud write and the reply.
func (h *history) kill() {
	if !h.running() {
		return
	}
	if h.huawei == nil || h.oneIn(2) {
		h.note("Hawser stops")
		h.stop()
		return
	}
	h.note("Hawser will die at its next cloud write")
	p := h.process
	h.faultEnds = append(h.faultEnds, h.simulator.OnWrite(func(calls.Call) { p.cancel() }))
}

// tamper undoes some of Hawser's work in the console.
func (h *history) tamper() {
	if h.huawei == nil {
		return
	}
	m := h.anyHost(func(m *host) bool { return m.exists() && len(h.nodesOf(m)) > 0 })
	if m != nil {
		pick(h, h.deleteRoute, h.takeGroupOff, h.switchCheckOn)(m)
	}
}

func (h *history) deleteRoute(m *host) {
	cidr := h.nodesOf(m)[0].Spec.PodCIDR
	hop, routed := h.huawei.nextHops()[cidr]
	if !routed {
		return
	}
	h.note("a person deletes the route to %s", cidr)
	delete(h.settledRoutes, cidr)
	h.namedBy(hop).routeDeleted = true
	h.huawei.routeByHand("del", "ecs", cidr, hop, "")
}

func (h *history) takeGroupOff(m *host) {
	h.note("a person takes the Nodes' group off %s", m)
	h.tampered[m], m.groupTakenOff = true, true
	h.editPort(m, fmt.Sprintf(`{"security_groups":[%q]}`, h.huawei.Cloud.DefaultSecurityGroupID()))
}

func (h *history) switchCheckOn(m *host) {
	h.note("a person switches the source check of %s on", m)
	h.editPort(m, `{"allowed_address_pairs":[]}`)
}

func (h *history) editPort(m *host, body string) {
	h.huawei.Console(http.MethodPut, "/v2.0/ports/"+m.port, "port", body)
}
