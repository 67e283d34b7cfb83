package nodes

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	huaweisim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

// TestRandomHistoriesKeepThePromises plays a project with three networks, in which a few names and addresses are
// used again and again. The checks know which machine is behind each Node, and never ask Hawser.
//
// The histories leave out the cases in which the evidence is just that of an ordinary Node. [history.evidenceFor] has the details.
//   - A Node that only a name or an address ties to a server, and that a running server without a Node fits as well as its own.
//     That server is in the cluster's network, or no Node shows which network that is, or it has both the name and the address
//     and is in the configured network.
//   - Such a Node while its own server is not listed yet, if a server with its name or address has just stopped or been deleted.
//     Only a wait for every Node would catch that. Servers whose Nodes Hawser has seen are not left out.
//   - A providerID that names another server while nothing shows it. The Node was not initialised when it was taken over, or the
//     old server still exists and the new one cannot be found.
//   - A hidden server whose kubelet falls silent before Hawser has had time to look. It is just like a deleted one.
//   - A Node that is replaced in the 100 ms in which the framework repeats a write after a conflict. It does not ask Hawser again.
//
// The first Node is never deleted, stopped or hidden, since a cluster without Nodes shows nothing about its network or its UUIDs.
func TestRandomHistoriesKeepThePromises(t *testing.T) {
	const fewestSteps, mostSteps = 30, 32
	for name, open := range clouds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// rapid prints only a failure that it can repeat, and concurrent calls may come in another order.
			var shortest *history
			t.Cleanup(func() {
				if shortest != nil {
					t.Log("The shortest history that failed:\n" + shortest.String())
				}
			})
			rapid.Check(t, func(rt *rapid.T) {
				seed := rapid.Uint64().Draw(rt, "seed")
				// Each step seeds its own choices, so that a failing history can shrink to the steps that matter.
				steps := rapid.SliceOfN(rapid.Uint64(), fewestSteps, mostSteps).Draw(rt, "steps")
				rapid.SyncTest(rt, func(rt *rapid.T) {
					h := play(rig.ForRapid(rt, t), open, seed, steps)
					if len(h.violations) == 0 {
						return
					}
					if shortest == nil || len(h.trace) <= len(shortest.trace) {
						shortest = h
					}
					rt.Fatal("a promise was broken")
				})
			})
		})
	}
}

// idle is the step to which rapid shrinks one that does not matter.
const idle = 0

// conflictRetry is the longest that the framework waits before it repeats a write after a conflict.
const conflictRetry = 100 * time.Millisecond

// longestLag is the longest that a listing lags.
const longestLag = 10 * time.Second

// history is a cluster in which things happen at random.
type history struct {
	*fixture
	*rand.Rand
	// huawei is nil on OCI.
	huawei  *huawei
	started time.Time
	// networks begins with the cluster's.
	networks []network
	// configured is the network that the cloud-config leads to, if it leads to one.
	configured *network
	addresses  []netip.Addr
	hosts      []*host
	// initializedAs holds the machine that was behind each Node when Hawser matched it.
	initializedAs map[types.UID]*host
	// takenOver holds the Nodes that another machine has taken over since.
	takenOver map[types.UID]bool
	// faultEnds end the faults in force.
	faultEnds []func()

	audit
	trace []entry
}

type entry struct {
	at   time.Time
	text string
}

type network struct{ name, id, subnet string }

// host is the truth about a machine.
type host struct {
	*machine
	// label tells servers of the same name apart in the trace.
	label string
	// network is nil outside the cloud.
	network          *network
	stopped, deleted bool
	// haltedAt is when the server last ceased to run.
	haltedAt time.Time
	// matchedBy is the latest run of Hawser that has seen which machine the server is.
	matchedBy *process
	// show is set while the server is hidden.
	show func()
	// everHidden is set from the first time on, and seenHidden once Hawser has had time to notice the present one.
	everHidden, seenHidden bool
	// shownSince is when the server was last launched, started or shown again.
	shownSince time.Time
	// port is the id of its interface on Huawei Cloud.
	port string
	// ownGroup is set if the server was launched with the Nodes' security group.
	ownGroup bool
	// groupTakenOff is set once a person has taken that group off. Hawser may or may not have seen it before.
	groupTakenOff bool
	// routeDeleted is set once a person has deleted a route to it, which held the proof that its address pair is Hawser's.
	routeDeleted bool
}

func (m *host) String() string { return m.label }

func (m *host) exists() bool { return m.network != nil && !m.deleted }

func (m *host) runs() bool { return m.exists() && !m.stopped }

func (m *host) visible() bool { return m.exists() && !m.hidden() }

func (m *host) hidden() bool { return m.show != nil }

func (m *host) runsKubelet() bool { return m.stopKubelet != nil }

var clouds = map[string]func(testing.TB, *history){"huawei": openHuawei, "oci": openOCI}

func openHuawei(t testing.TB, h *history) {
	profile := pick(h, huaweisim.HuaweiCloud, huaweisim.OTC)
	h.fixture, h.huawei = newHuawei(t, func(o *huaweisim.Options) { o.Profile, o.Seed = profile, h.Int64() })
	h.uuidIsID = h.oneIn(2)
	h.note("%s, where a system UUID is the server's id: %t", profile, h.uuidIsID)
	subnet := h.huawei.Cloud.DefaultSubnet()
	h.addNetworks(subnet.VPCID, subnet.ID, subnet.CIDR)
	h.huawei.vpcID = h.configureNetwork()
	if h.configured != nil && h.oneIn(3) {
		h.note("it does so by the id of a subnet")
		h.huawei.vpcID = h.configured.subnet
	}
}

func openOCI(t testing.TB, h *history) {
	var o *oci
	h.fixture, o = newOCI(t, func(o *ocisim.Options) { o.Seed = h.Int64() })
	subnet := o.Cloud.NodeSubnet()
	h.addNetworks(subnet.VCNID, subnet.ID, subnet.CIDR)
	o.Config.VCN = h.configureNetwork()
}

func (h *history) addNetworks(id, subnet string, cidr netip.Prefix) {
	h.networks = []network{{"home", id, subnet}}
	for _, name := range []string{"staging", "databases"} {
		id, subnet := h.platform.addNetwork(name)
		h.networks = append(h.networks, network{name, id, subnet})
	}
	for address := cidr.Addr().Next().Next(); len(h.addresses) < 10; address = address.Next() {
		h.addresses = append(h.addresses, address)
	}
}

func (h *history) home() *network { return &h.networks[0] }

// configureNetwork returns the value for the cloud-config, which is right, wrong or empty.
func (h *history) configureNetwork() string {
	h.configured = pick(h, h.home(), h.home(), &h.networks[1], nil)
	if h.configured == nil {
		h.note("the cloud-config names no network")
		return ""
	}
	h.note("the cloud-config names the network %s", h.configured.name)
	return h.configured.id
}

// play stops at the first broken promise.
func play(t testing.TB, open func(testing.TB, *history), seed uint64, steps []uint64) *history {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 0)), started: time.Now()}
	h.initializedAs, h.takenOver = map[types.UID]*host{}, map[types.UID]bool{}
	open(t, h)
	h.startAudit()
	h.setUp()
	for i, step := range steps {
		if step != idle && len(h.violations) == 0 {
			h.Rand = rand.New(rand.NewPCG(seed+uint64(i), step))
			h.step()
		}
	}
	h.rest()
	return h
}

func pick[T any](h *history, choices ...T) T { return choices[h.IntN(len(choices))] }

func (h *history) oneIn(n int) bool { return h.IntN(n) == 0 }

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

func (h *history) note(format string, args ...any) { h.noteAt(time.Now(), format, args...) }

func (h *history) noteAt(at time.Time, format string, args ...any) {
	h.trace = append(h.trace, entry{at, fmt.Sprintf(format, args...)})
}

// String is the history, then what was broken, then Hawser's latest warning of each kind.
func (h *history) String() string {
	var lines []string
	for _, e := range slices.SortedStableFunc(slices.Values(h.trace), func(a, b entry) int { return a.at.Compare(b.at) }) {
		lines = append(lines, fmt.Sprintf("%8.2fs  %s", e.at.Sub(h.started).Seconds(), e.text))
	}
	lines = append(lines, h.violations...)
	told := map[string]bool{}
	for _, e := range slices.Backward(h.recorder.All()) {
		if e.Type == corev1.EventTypeWarning && !told[e.Name+e.Reason] {
			told[e.Name+e.Reason] = true
			lines = append(lines, fmt.Sprintf("Warning at %.0fs on %s: %s: %s", e.Time.Sub(h.started).Seconds(), e.Name, e.Reason, e.Message))
		}
	}
	text := strings.Join(lines, "\n")
	for _, m := range h.hosts {
		if m.id != "" {
			text = strings.ReplaceAll(text, m.id, m.label)
		}
		if m.port != "" {
			text = strings.ReplaceAll(text, m.port, "port-of-"+m.label)
		}
	}
	for _, n := range h.networks {
		text = strings.ReplaceAll(text, n.id, n.name)
	}
	return text
}
