package soak

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/sandbox/calls"
)

// foreignUID is that of a Service in another cluster.
const foreignUID = "0f0e0d0c-0b0a-4908-8706-050403020100"

func foreignMark(service string) string {
	return "hawser/v1 cluster=another uid=" + foreignUID + " service=" + namespace + "/" + service
}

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
		if err != nil {
			return err
		}
		for _, s := range services {
			if s.DeletionTimestamp != nil || !meta.IsStatusConditionTrue(s.Status.Conditions, "LoadBalancerReady") {
				return fmt.Errorf("%s (deleted: %v) has the conditions %+v", s.Name, s.DeletionTimestamp, s.Status.Conditions)
			}
		}
		return w.provider.compare(services)
	})
	w.checkNodesAndAddresses()
	w.tally.add("cloud calls", len(w.Simulator.Calls()))
	w.tally.add("cloud writes", len(w.Simulator.Writes()))
	w.Simulator.ResetCalls()
}

func count[T any](all []T, counts func(T) bool) int {
	return len(slices.DeleteFunc(slices.Clone(all), func(r T) bool { return !counts(r) }))
}

func (w *world) deleteServices() {
	for name := range w.provider.steadyServices() {
		w.services = append(w.services, name)
	}
	for len(w.services) > 0 {
		w.removeService()
	}
	w.settle()
}

func (w *world) watchForeignResources() (requireIntact func()) {
	touches, describe := w.provider.addForeignResources()
	w.Simulator.OnWrite(func(call calls.Call) {
		w.tally.faultUnless(assert.False(w.t, touches(call), "a write to a foreign resource: %s", call), "foreign changes")
	})
	before := describe()
	return func() { w.tally.faultUnless(assert.Equal(w.t, before, describe()), "foreign changes") }
}

func mentions(call calls.Call, ids []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(call.Path+call.Body, id) })
}
