package soak

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	sim "hawser.io/hawser/internal/sandbox/huawei"
)

func (w *world) service(name string) *corev1.Service {
	s, err := w.Client.CoreV1().Services(namespace).Get(w.t.Context(), name, metav1.GetOptions{})
	require.NoError(w.t, err)
	return s
}

func (w *world) listServices() ([]corev1.Service, error) {
	list, err := w.Client.CoreV1().Services(namespace).List(w.t.Context(), metav1.ListOptions{FieldSelector: "spec.type=LoadBalancer"})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (w *world) listNodes() map[string]types.UID {
	list, err := w.Client.CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{})
	require.NoError(w.t, err)
	uids := map[string]types.UID{}
	for _, node := range list.Items {
		uids[node.Name] = node.UID
	}
	return uids
}

func (w *world) checkNodesAndAddresses() {
	present := w.listNodes()
	for name, uid := range w.nodes {
		w.tally.faultUnless(assert.Equal(w.t, uid, present[name], "the Node %s, whose server lives", name), "Nodes wrongly deleted")
	}
	services, err := w.listServices()
	require.NoError(w.t, err)
	for _, s := range services {
		var address string
		if ingress := s.Status.LoadBalancer.Ingress; len(ingress) > 0 {
			address = ingress[0].IP
		}
		if first := w.addresses[s.UID]; first == "" {
			w.addresses[s.UID] = address
		} else if s.DeletionTimestamp == nil {
			w.tally.faultUnless(assert.Equal(w.t, first, address, "the address of %s", s.Name), "addresses changed")
		}
	}
}

// settle waits until the cloud holds what the Services ask for and nothing more, and the Nodes of
// deleted servers have gone.
func (w *world) settle() {
	w.await("the cluster to settle", func() error {
		if present := w.listNodes(); len(present) > len(w.nodes) {
			return fmt.Errorf("the Nodes are %v, but only %v have servers", present, w.nodes)
		}
		services, err := w.listServices()
		return errors.Join(err, w.compare(services, w.Cloud.State()))
	})
	w.checkNodesAndAddresses()
	w.tally.add("cloud calls", len(w.Cloud.Calls()))
	w.tally.add("cloud writes", len(w.Cloud.Writes()))
	w.Cloud.ResetCalls()
}

func (w *world) compare(services []corev1.Service, state sim.State) error {
	type census struct{ balancers, eips, listeners, pools, ipGroups int }
	var want census
	for _, s := range services {
		if s.DeletionTimestamp != nil || !meta.IsStatusConditionTrue(s.Status.Conditions, "LoadBalancerReady") {
			return fmt.Errorf("%s (deleted: %v) has the conditions %+v", s.Name, s.DeletionTimestamp, s.Status.Conditions)
		}
		lb := state.LoadBalancer(s.Status.LoadBalancer.Ingress[0].IP)
		for _, port := range s.Spec.Ports {
			if lb == nil || lb.Listener("TCP", int(port.Port)) == nil {
				return fmt.Errorf("nothing listens on port %d of %s", port.Port, s.Name)
			}
			want.listeners++
			want.pools++
		}
		if lb.ID != w.lent {
			want.balancers++
		}
		if lb.EIP != nil {
			want.eips++
		}
		want.ipGroups += len(s.Spec.LoadBalancerSourceRanges)
	}
	got := census{
		count(state.LoadBalancers, func(r sim.LoadBalancer) bool { return r.ByAPI }), count(state.EIPs, func(r sim.EIP) bool { return r.ByAPI }),
		count(state.Listeners, func(r sim.Listener) bool { return r.ByAPI }), count(state.Pools, func(r sim.Pool) bool { return r.ByAPI }),
		count(state.IPGroups, func(r sim.IPGroup) bool { return r.ByAPI }),
	}
	if got != want {
		return fmt.Errorf("the Services need %+v, but the cloud has %+v: %v", want, got, w.Cloud.Leftovers())
	}
	return nil
}

func count[T any](all []T, counts func(T) bool) int {
	return len(slices.DeleteFunc(slices.Clone(all), func(r T) bool { return !counts(r) }))
}

func (w *world) deleteServices() {
	for name := range steadyServices {
		w.services = append(w.services, name)
	}
	for len(w.services) > 0 {
		w.removeService()
	}
	w.settle()
}

func (w *world) console(service, path, kind, body string) (id string) {
	var reply map[string]json.RawMessage
	require.NoError(w.t, w.Cloud.Console(http.MethodPost, service, path, fmt.Sprintf("{%q:%s}", kind, body), &reply))
	var made sim.Meta
	require.NoError(w.t, json.Unmarshal(reply[kind], &made))
	return made.ID
}

// addForeignResources makes what another cluster with the same names would, and a load balancer to lend.
func (w *world) addForeignResources() (requireIntact func()) {
	const uid = "0f0e0d0c-0b0a-4908-8706-050403020100"
	const mark = "hawser/v1 cluster=another uid=" + uid + " service=default/dedicated"
	balancer := func(name, description string) string {
		return w.console("elb", "/v3/{p}/elb/loadbalancers", "loadbalancer", fmt.Sprintf(
			`{"name":%q,"description":%q,"vip_subnet_cidr_id":%q,"availability_zone_list":[%q]}`, name, description, w.Cloud.DefaultSubnet().IPv4SubnetID, w.Cloud.Zones()[0]))
	}
	twin := balancer("k8s_service_kubernetes_default_dedicated", mark)
	w.lent = balancer("lent", "")
	ids := []string{twin, w.console("vpc", "/v1/{p}/publicips", "publicip",
		`{"type":"5_bgp","alias":"hawser-v1-`+uid+`.0123456789ab"},"bandwidth":{"name":"theirs","size":5,"share_type":"PER"}`)}
	for lb, description := range map[string]string{twin: mark, w.lent: ""} {
		listener := w.console("elb", "/v3/{p}/elb/listeners", "listener", fmt.Sprintf(`{"loadbalancer_id":%q,"description":%q,"protocol":"TCP","protocol_port":80}`, lb, description))
		ids = append(ids, listener, w.console("elb", "/v3/{p}/elb/pools", "pool", fmt.Sprintf(
			`{"listener_id":%q,"description":%q,"protocol":"TCP","lb_algorithm":"ROUND_ROBIN"}`, listener, description)))
	}
	w.Cloud.OnWrite(func(call sim.Call) {
		touches := slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(call.Path+call.Body, id) }) || strings.Contains(call.Path, w.lent)
		w.tally.faultUnless(assert.False(w.t, touches, "a write to a foreign resource: %s", call), "foreign changes")
	})
	before := w.Cloud.State()
	return func() {
		after := w.Cloud.State()
		w.tally.faultUnless(assert.Equal(w.t, before.LoadBalancers, after.LoadBalancers) && assert.Equal(w.t, before.EIPs, after.EIPs), "foreign changes")
	}
}
