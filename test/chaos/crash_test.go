package chaos

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/internal/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// scenario brings a world to the moment before the work that is interrupted.
type scenario struct {
	name    string
	prepare func(*world, class) *service
}

var scenarios = []scenario{
	{"create", createRich},
	{"edit", editRich},
	{"adopt", adoptRich},
	{"delete", func(w *world, c class) *service {
		s := createRich(w, c)
		w.drain()
		w.remove(s)
		return s
	}},
}

const visitors, others = "203.0.113.0/24", "198.51.100.0/24"

// createRich asks for everything that the class can have.
func createRich(w *world, c class) *service {
	asked := wish{class: c, ports: []port{w.newPort(webPort), w.newPort(securePort)}, managed: true}
	if c != dnat {
		asked.public, asked.ranges, asked.secret = true, []string{visitors}, 1
	}
	return w.create(0, asked)
}

// editRich swaps a port, a node port and a node, renews the certificate and changes the ranges, all at once.
func editRich(w *world, c class) *service {
	s := createRich(w, c)
	w.drain()
	s.ports = []port{w.newPort(securePort), w.newPort(udpPort)}
	if c != dnat {
		s.ranges, s.secret, s.leastConnections = []string{others, visitors}, 2, true
	}
	w.Node("node-1").Excluded = cloud.ExcludedByLabel
	w.apply(s)
	return s
}

// adoptRich leaves a Service as cloud-provider-huaweicloud would.
func adoptRich(w *world, c class) *service {
	s := createRich(w, c)
	address := w.natEIP.Address
	if c == dnat {
		for _, p := range s.ports {
			w.addRule(s.number(p), p.nodePort)
		}
	} else {
		id, eip := w.addBalancer(c, "k8s_service_kubernetes_shop_"+s.Name, ""), w.addEIP("shop_"+s.Name)
		require.NoError(w.T, w.Cloud.BindEIP(eip.ID, id))
		for _, p := range s.ports {
			w.addListener(id, s.Name, s.number(p), p.nodePort)
		}
		address = eip.Address
	}
	s.Finalizers, s.Status.LoadBalancer.Ingress = []string{rig.Finalizer}, []corev1.LoadBalancerIngress{{IP: address.String()}}
	w.takeStock(s)
	return s
}

// point is one call of a run. Calls overlap, so it is counted among those of its operation.
type point struct {
	operation string
	nth       int
}

type interruption string

const (
	killedBefore interruption = "killed before"
	killedAfter  interruption = "killed after"
	// replyLost leaves the controller running, with listings that lag.
	replyLost interruption = "reply lost"
)

// trial is one scenario on one cloud.
type trial struct {
	scenario
	profile sim.Profile
	class   class
}

func (tr trial) begin(t *testing.T) (*world, *service) {
	w := newWorld(t, func(o *sim.Options) { o.Profile, o.ProvisionTime = tr.profile, 200*time.Millisecond })
	s := tr.prepare(w, tr.class)
	w.Cloud.ResetCalls()
	return w, s
}

func (tr trial) record(t *testing.T) (calls []sim.Call) {
	synctest.Test(t, func(t *testing.T) {
		w, s := tr.begin(t)
		w.drain()
		calls = w.Cloud.Calls()
		require.NotEmpty(t, w.Writes())
		w.finish(s)
	})
	return calls
}

func (tr trial) interrupt(t *testing.T, at point, how interruption, thenDelete bool) {
	w, s := tr.begin(t)
	var seen atomic.Int32
	match := func(call sim.Call) bool { return call.Operation == at.operation && int(seen.Add(1)) == at.nth }
	if how == replyLost {
		w.lagLists()
		w.inject(sim.Fault{Match: match, LoseReply: true})
	} else {
		w.crashAt(match, how == killedAfter)
	}
	for pause := time.Second; ; pause *= 2 {
		if w.sync(s); int(seen.Load()) >= at.nth {
			break
		}
		require.True(t, s.due, "the run reaches the call")
		time.Sleep(min(pause, 5*time.Minute))
	}
	if thenDelete {
		w.end()
		return
	}
	w.drain()
	w.finish(s)
}

// finish checks the Service against the model and with real bytes, and then its deletion.
func (w *world) finish(s *service) {
	if !s.deleted {
		w.rest()
		const probesPassed = 3 * time.Minute
		time.Sleep(probesPassed)
		at, protocol, client := s.At(securePort), traffic.HTTP, traffic.From(w.T, w.Cloud.Network(), "203.0.113.7")
		if s.endsTLS() {
			protocol, client = traffic.HTTPS, client.Trusting(w.certificate(s))
			_, err := traffic.From(w.T, w.Cloud.Network(), "192.0.2.7").Trusting(w.certificate(s)).Ask(protocol, at)
			require.Error(w.T, err, "a client outside the ranges is refused")
		}
		_, err := client.Ask(protocol, at)
		require.NoError(w.T, err)
	}
	w.end()
}

func TestEveryCallCanBeInterrupted(t *testing.T) {
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		for _, c := range []class{shared, dedicated, dnat} {
			for _, sc := range scenarios {
				t.Run(fmt.Sprint(profile, "/", c, "/", sc.name), func(t *testing.T) {
					t.Parallel()
					trial{sc, profile, c}.run(t)
				})
			}
		}
	}
}

func (tr trial) run(t *testing.T) {
	counts := map[string]int{}
	for _, call := range tr.record(t) {
		if call.Operation == "" {
			// The gateway turns away a path that this cloud lacks, so dying there is dying before the next call.
			continue
		}
		counts[call.Operation]++
		at := point{call.Operation, counts[call.Operation]}
		// A read changes nothing, so a controller that dies before it leaves the same behind as one that dies after.
		ways := []interruption{killedBefore}
		if call.Write {
			ways = append(ways, killedAfter, replyLost)
		}
		for _, how := range ways {
			for _, ending := range []string{"delete", "converge"} {
				if ending == "converge" && tr.name == "delete" {
					continue
				}
				t.Run(fmt.Sprintf("%s %d,%s,%s", at.operation, at.nth, how, ending), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { tr.interrupt(t, at, how, ending == "delete") })
				})
			}
		}
	}
}
