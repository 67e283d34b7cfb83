package status

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

// setPods makes the pods with these numbers the ready endpoints of the Service web. They take turns on the nodes.
func (f *fixture) setPods(onHost bool, numbers ...int) {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: "web", Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("tcp-80"), Port: new(int32(rig.PodPort))}},
	}
	for _, n := range numbers {
		node, address := f.Nodes[n%len(f.Nodes)], fmt.Sprint("172.16.0.", n)
		if onHost {
			address = node.InternalIPs[0].String()
		}
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{address}, NodeName: &node.Name, Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
			TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: fmt.Sprint("pod-", n)},
		})
	}
	client := f.client.DiscoveryV1().EndpointSlices(namespace)
	_, err := client.Update(f.t.Context(), slice, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(f.t.Context(), slice, metav1.CreateOptions{})
	}
	require.NoError(f.t, err)
}

func TestARolloutDoesNotMakeReadyFlap(t *testing.T) {
	for name, c := range map[string]struct {
		onHost bool
		edit   func(*rig.Service)
	}{
		"the policy Local": {edit: func(s *rig.Service) {
			s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, 32000
		}},
		"pods as members": {edit: func(s *rig.Service) {
			s.Annotate("elb.enable-cross-vpc", "true").Spec.AllocateLoadBalancerNodePorts = new(false)
		}},
		"host ports": {onHost: true, edit: func(s *rig.Service) { s.Annotate("hws-hostNetwork", "true") }},
		"weights":    {edit: func(s *rig.Service) { s.Annotate("elb.class", "shared", "elb.adaptive-weight", "true") }},
	} {
		for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
			t.Run(name+" on "+string(profile), func(t *testing.T) {
				onHuawei(t, func(t *testing.T, f *fixture, _ *rig.Rig) {
					s := f.Service("web", "hawser.io/manage-security-group", "true")
					c.edit(s)
					f.setPods(c.onHost, 1)
					f.create(s)
					f.pass(2 * time.Minute)
					f.requireReady("web")
					f.withdrawals()
					for _, pods := range [][]int{{1, 2}, {2}, {2, 3, 4}, {3, 4}, {4, 5}} {
						f.setPods(c.onHost, pods...)
						f.pass(driftPeriod)
					}
					require.Zero(t, f.withdrawals())
				}, func(o *sim.Options) { o.Profile = profile })
			})
		}
	}
}
