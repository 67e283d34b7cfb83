package chaos

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/internal/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const (
	slots = 3
	// lease is how long the next leader waits. Listings lag by less.
	lease   = 15 * time.Second
	listLag = 3 * time.Second
	// driftPeriod is the time between the core's drift checks.
	driftPeriod = time.Minute
)

// world is a cluster in a project that others use too. It plays the core, and audits every cloud write.
type world struct {
	*rig.Rig
	// These are the user's: a load balancer and a gateway to share, and for each slot an EIP.
	host, gateway string
	natEIP        sim.EIP
	lent          [slots]sim.EIP

	services     []*service
	certificates map[int]traffic.Certificate
	nodePort     int
	// ctx lasts as long as the controller's process.
	ctx  context.Context
	kill context.CancelFunc
	// cures end the faults in force.
	cures []func()

	mu sync.Mutex
	// acting is the Service being synced, or the one for which the console makes something.
	acting     *service
	ledger     ledger
	violations []string
	trace      []string
}

func newWorld(t testing.TB, tune func(*sim.Options)) *world {
	w := &world{Rig: rig.NewVirtual(t, tune), certificates: map[int]traffic.Certificate{}, nodePort: 30000}
	for i := range w.Nodes {
		w.Nodes[i].InternalIPs = w.Nodes[i].InternalIPs[:1]
	}
	w.ctx, w.kill = context.WithCancel(context.Background())
	w.furnish()
	w.takeStock(nil)
	w.Cloud.OnWrite(w.audit)
	t.Cleanup(func() {
		if w.kill(); t.Failed() {
			var tree strings.Builder
			w.Cloud.Tree(&tree)
			t.Log("\n" + strings.Join(w.trace, "\n") + "\n" + tree.String())
		}
	})
	return w
}

// furnish makes what belongs to others. Much of it resembles what the Service shop/web-0 would have.
func (w *world) furnish() {
	const name = "k8s_service_kubernetes_shop_web-0"
	const twinMark = "hawser/v1 cluster=cluster-2 uid=99999999-0000-4000-8000-000000000000 service=shop/web-0"
	w.host = w.addBalancer(dedicated, name, "")
	require.NoError(w.T, w.Cloud.BindEIP(w.addEIP("shop_web-0").ID, w.host))
	group := w.post("ipgroups", `{"name":%q,"ip_list":[{"ip":"192.0.2.0/24"}]}`, name)
	listener := w.addListener(w.host, "ssh", 22, 2222)
	w.put("listeners", listener, `{"ipgroup":{"ipgroup_id":%q,"enable_ipgroup":true,"type":"white"}}`, group)
	w.post("listeners", `{"loadbalancer_id":%q,"name":"web-0_TCP_8080","description":%q,"protocol":"TCP","protocol_port":8080}`, w.host, twinMark)
	w.addBalancer(dedicated, name, twinMark)
	w.post("ipgroups", `{"name":%q,"description":%q,"ip_list":[{"ip":"192.0.2.0/24"}]}`, name, twinMark)
	_, err := w.Cloud.AddSecurityGroup("hawser-cluster-1")
	require.NoError(w.T, err)
	gateway, err := w.Cloud.AddNATGateway("gateway", "")
	require.NoError(w.T, err)
	w.gateway, w.natEIP = gateway.ID, w.addEIP("gateway")
	w.addRule(22, 2222)
	for i := range w.lent {
		w.lent[i] = w.addEIP(fmt.Sprint("shop_web-", i))
	}
}

func (w *world) post(collection, format string, args ...any) string {
	return w.Console(http.MethodPost, "/v3/{p}/elb/"+collection, keyOf(collection), fmt.Sprintf(format, args...))
}

func (w *world) put(collection, id, format string, args ...any) {
	w.Console(http.MethodPut, "/v3/{p}/elb/"+collection+"/"+id, keyOf(collection), fmt.Sprintf(format, args...))
}

func keyOf(collection string) string {
	return strings.TrimSuffix(collection[strings.LastIndex(collection, "/")+1:], "s")
}

// path picks the spelling of a path that differs between the clouds.
func (w *world) path(huawei, otc string) string {
	if w.Cloud.Profile() == sim.OTC {
		return otc
	}
	return huawei
}

func (w *world) addBalancer(c class, name, description string) string {
	subnet := w.Cloud.DefaultSubnet()
	if c == shared {
		return w.Console(http.MethodPost, w.path("/v2/{p}/elb/loadbalancers", "/v2.0/lbaas/loadbalancers"), "loadbalancer",
			fmt.Sprintf(`{"name":%q,"description":%q,"vip_subnet_id":%q}`, name, description, subnet.IPv4SubnetID))
	}
	return w.post("loadbalancers", `{"name":%q,"description":%q,"vpc_id":%q,"availability_zone_list":[%q],"vip_subnet_cidr_id":%q,"l4_flavor_id":%q,"l7_flavor_id":%q}`,
		name, description, subnet.VPCID, w.Cloud.Zones()[0], subnet.IPv4SubnetID, w.Cloud.FlavorID("L4"), w.Cloud.FlavorID("L7"))
}

// addListener makes a port with one member, under the names that cloud-provider-huaweicloud gives.
func (w *world) addListener(balancerID, service string, number, nodePort int) string {
	name := fmt.Sprint(service, "_TCP_", number)
	listener := w.post("listeners", `{"name":%q,"loadbalancer_id":%q,"protocol":"TCP","protocol_port":%d}`, name, balancerID, number)
	w.addMember(w.post("pools", `{"name":"pl_%s","listener_id":%q,"protocol":"TCP","lb_algorithm":"ROUND_ROBIN"}`, name, listener), nodePort)
	return listener
}

func (w *world) addMember(poolID string, nodePort int) {
	w.post("pools/"+poolID+"/members", `{"address":%q,"protocol_port":%d,"subnet_cidr_id":%q}`, w.Nodes[0].InternalIPs[0], nodePort, w.Cloud.DefaultSubnet().IPv4SubnetID)
}

func (w *world) addEIP(bandwidthName string) sim.EIP {
	var reply struct {
		EIP sim.EIP `json:"publicip"`
	}
	require.NoError(w.T, w.Cloud.Console(http.MethodPost, "vpc", "/v1/{p}/publicips",
		fmt.Sprintf(`{"publicip":{"type":"5_bgp"},"bandwidth":{"share_type":"PER","size":5,"charge_mode":"traffic","name":%q}}`, bandwidthName), &reply))
	return reply.EIP
}

// addRule makes a DNAT rule to node-1 as cloud-provider-huaweicloud does.
func (w *world) addRule(number, nodePort int) {
	w.Console(http.MethodPost, w.path("/v2/{p}/dnat_rules", "/v2.0/dnat_rules"), "dnat_rule", fmt.Sprintf(
		`{"nat_gateway_id":%q,"floating_ip_id":%q,"protocol":"TCP","external_service_port":%d,"internal_service_port":%d,"port_id":%q,"description":%q}`,
		w.gateway, w.natEIP.ID, number, nodePort, w.Cloud.State().Servers[0].NICs[0].ID,
		`{"cluster_id":"","description":"It is auto-generated by cloud-provider-huaweicloud, do not modify!"}`))
}

func (w *world) certificate(s *service) traffic.Certificate {
	if _, ok := w.certificates[s.secret]; !ok {
		w.certificates[s.secret] = traffic.NewCertificate(w.T, "shop.example")
	}
	return w.certificates[s.secret]
}

func (w *world) newPort(base int) port {
	w.nodePort++
	return port{base, w.nodePort}
}

func (w *world) create(slot int, asked wish) *service {
	s := &service{Service: w.Service(fmt.Sprint("web-", slot)), wish: asked, slot: slot}
	s.UID = types.UID(fmt.Sprintf("%08d-0000-4000-8000-000000000000", len(w.services)))
	w.services = append(w.services, s)
	w.apply(s)
	w.note("create %s: %+v", s.Name, asked)
	return s
}

func (w *world) remove(s *service) {
	w.note("delete %s", s.Name)
	s.MarkDeleted()
	// Without a finalizer nothing holds the Service back.
	s.deleted, s.due, s.gone = true, true, len(s.Finalizers) == 0
}

// present returns the Services that Kubernetes still has.
func (w *world) present() []*service {
	return where(w.services, func(s *service) bool { return !s.gone })
}

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

// sync gives a Service one pass. A controller that dies in it is replaced.
func (w *world) sync(s *service) {
	time.Sleep(time.Millisecond)
	w.acting = s
	before := s.published()
	plan, err := s.Pass(w.ctx, s.notBefore)
	w.acting = nil
	if err != nil {
		w.note("  sync of %s: %v", s.Name, err)
	} else {
		s.notBefore = time.Time{}
		w.note("  sync of %s leaves %q, and reports %q", s.Name, rig.Texts(plan.Steps), reasons(plan))
	}
	if after := s.published(); before.IsValid() && after != before && !s.mayMove {
		w.violate("the published address changed unasked, from %s to %s", before, after)
	}
	s.due = err != nil || len(plan.Steps) > 0 || plan.Watching
	if s.gone = s.deleted && err == nil && len(plan.Steps) == 0; s.gone {
		if left := w.ledger.ownedBy(s); len(left) > 0 {
			w.violate("%s lost its finalizer and left %q behind", s.Name, left)
		}
	}
	require.Empty(w.T, w.violations)
	if w.ctx.Err() != nil {
		w.restart()
	}
}

func reasons(plan *cloud.Plan) (reasons []cloud.Reason) {
	for _, problem := range plan.Problems {
		reasons = append(reasons, problem.Reason)
	}
	return reasons
}

func (w *world) restart() {
	w.note("restart")
	w.kill()
	time.Sleep(lease)
	w.ctx, w.kill = context.WithCancel(context.Background())
	w.Restart()
	for _, s := range w.present() {
		s.due = true
	}
}

// crashAt kills the controller in the first call that matches: before it takes effect, or after.
func (w *world) crashAt(match func(sim.Call) bool, after bool) {
	w.inject(sim.Fault{Times: 1, LoseReply: after, Match: func(call sim.Call) bool {
		hit := match(call)
		if hit {
			w.kill()
		}
		return hit
	}})
}

func (w *world) inject(fault sim.Fault) { w.cures = append(w.cures, w.Cloud.Inject(fault)) }

func (w *world) lagLists() {
	w.Cloud.SetListLag(listLag)
	w.cures = append(w.cures, func() { w.Cloud.SetListLag(0) })
}

func (w *world) heal() {
	for _, cure := range w.cures {
		cure()
	}
	w.cures = nil
}

func (w *world) checkForDrift() {
	time.Sleep(time.Millisecond)
	for _, s := range w.present() {
		s.due, s.notBefore = true, time.Now()
	}
}

// drain works the queue off, with the core's back-off.
func (w *world) drain() {
	const rounds = 20
	due := func(s *service) bool { return s.due && !s.gone }
	for round := range rounds {
		for _, s := range where(w.services, due) {
			w.sync(s)
		}
		if !slices.ContainsFunc(w.services, due) {
			return
		}
		time.Sleep(min(time.Second<<round, 5*time.Minute))
	}
	require.FailNow(w.T, "the Services do not come to rest")
}

// rest ends all faults. After one drift check the cloud must match the Services, and a second one must write nothing.
func (w *world) rest() {
	w.note("rest")
	w.heal()
	time.Sleep(driftPeriod)
	w.checkForDrift()
	w.drain()
	w.Cloud.ResetCalls()
	w.checkForDrift()
	w.drain()
	require.Empty(w.T, w.Writes(), "a further pass writes nothing")
	w.takeStock(nil)
	for _, s := range w.present() {
		w.requireServed(s)
		s.mayMove, s.tampered = false, false
	}
}

// end deletes every Service, and checks that the cloud is as it was found.
func (w *world) end() {
	for _, s := range w.present() {
		w.remove(s)
	}
	w.drain()
	require.Empty(w.T, w.Cloud.Leftovers())
}
