package soak

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
)

var (
	shared    = harness.Annotate("elb.class", "shared")
	dedicated = harness.Annotate("elb.class", "dedicated")
)

type huaweiCloud struct {
	*world
	// existingLB is a foreign load balancer that Services may name.
	existingLB string
}

func (*huaweiCloud) steadyServices() map[string][]edit {
	// The cloud cuts the connections of a member that is removed, unless it drains, which a shared load balancer cannot. So
	// only a draining one has transient Nodes among its members.
	return map[string][]edit{
		"dedicated":       {dedicated, harness.PublicIP, harness.Annotate("elb.connection-drain-enable", "true")},
		"dedicated-local": {dedicated, harness.PublicIP, local},
		"shared-local":    {shared, harness.PublicIP, local},
	}
}

func (w *huaweiCloud) transientServices() [][]edit {
	return [][]edit{
		{shared}, {shared, harness.PublicIP}, {dedicated, local}, {dedicated, harness.PublicIP}, {harness.Annotate("elb.id", w.existingLB)},
		{dedicated, harness.PublicIP, restricted},
	}
}

func (*huaweiCloud) nodeOptions(name string) sandbox.NodeOptions {
	return sandbox.NodeOptions{Name: name}
}

func (w *huaweiCloud) isMember(node *sandbox.Node) bool {
	lb := w.Cloud.State().LoadBalancer(w.addresses[w.service("dedicated").UID])
	return slices.ContainsFunc(lb.Pools[0].Members, func(m sim.Member) bool { return m.Address == node.Server.Address })
}

func (w *huaweiCloud) deleteServer(node *sandbox.Node) error {
	return w.Cloud.DeleteServer(node.Server.ID, pick(w.world, []sim.Deletion{sim.Gone, sim.ShownAsDeleted}))
}

func (w *huaweiCloud) compare(services []corev1.Service) error {
	state := w.Cloud.State()
	type resourceCounts struct{ balancers, eips, listeners, pools, ipGroups int }
	var want resourceCounts
	for _, s := range services {
		lb := state.LoadBalancer(s.Status.LoadBalancer.Ingress[0].IP)
		for _, port := range s.Spec.Ports {
			if lb == nil || lb.Listener("TCP", int(port.Port)) == nil {
				return fmt.Errorf("nothing listens on port %d of %s", port.Port, s.Name)
			}
			want.listeners++
			want.pools++
		}
		if lb.ID != w.existingLB {
			want.balancers++
		}
		if lb.EIP != nil {
			want.eips++
		}
		want.ipGroups += len(s.Spec.LoadBalancerSourceRanges)
	}
	got := resourceCounts{
		count(state.LoadBalancers, func(r sim.LoadBalancer) bool { return r.ByAPI }), count(state.EIPs, func(r sim.EIP) bool { return r.ByAPI }),
		count(state.Listeners, func(r sim.Listener) bool { return r.ByAPI }), count(state.Pools, func(r sim.Pool) bool { return r.ByAPI }),
		count(state.IPGroups, func(r sim.IPGroup) bool { return r.ByAPI }),
	}
	if got != want {
		return fmt.Errorf("the Services need %+v, but the cloud has %+v: %v", want, got, w.Cloud.Leftovers())
	}
	return nil
}

func (w *huaweiCloud) console(service, path, kind, body string) (id string) {
	var reply map[string]json.RawMessage
	require.NoError(w.t, w.Cloud.Console(http.MethodPost, service, path, fmt.Sprintf("{%q:%s}", kind, body), &reply))
	var made sim.Meta
	require.NoError(w.t, json.Unmarshal(reply[kind], &made))
	return made.ID
}

func (w *huaweiCloud) addForeignResources() (touches func(sim.Call) bool, describe func() any) {
	mark := foreignMark("dedicated")
	balancer := func(name, description string) string {
		return w.console("elb", "/v3/{p}/elb/loadbalancers", "loadbalancer", fmt.Sprintf(
			`{"name":%q,"description":%q,"vip_subnet_cidr_id":%q,"availability_zone_list":[%q]}`, name, description, w.Cloud.DefaultSubnet().IPv4SubnetID, w.Cloud.Zones()[0]))
	}
	twin := balancer("k8s_service_kubernetes_default_dedicated", mark)
	w.existingLB = balancer("lent", "")
	ids := []string{twin, w.console("vpc", "/v1/{p}/publicips", "publicip",
		`{"type":"5_bgp","alias":"hawser-v1-`+foreignUID+`.0123456789ab"},"bandwidth":{"name":"theirs","size":5,"share_type":"PER"}`)}
	for lb, description := range map[string]string{twin: mark, w.existingLB: ""} {
		listener := w.console("elb", "/v3/{p}/elb/listeners", "listener",
			fmt.Sprintf(`{"loadbalancer_id":%q,"description":%q,"protocol":"TCP","protocol_port":80}`, lb, description))
		ids = append(ids, listener, w.console("elb", "/v3/{p}/elb/pools", "pool", fmt.Sprintf(
			`{"listener_id":%q,"description":%q,"protocol":"TCP","lb_algorithm":"ROUND_ROBIN"}`, listener, description)))
	}
	touches = func(call sim.Call) bool { return mentions(call, ids) || strings.Contains(call.Path, w.existingLB) }
	return touches, func() any {
		state := w.Cloud.State()
		return []any{state.LoadBalancers, state.EIPs}
	}
}
