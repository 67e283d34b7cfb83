package harness

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"

	"hawser.io/hawser/test/poll"
)

// PublicIP is the annotation that asks for an EIP.
var PublicIP = Annotate("elb.eip-auto-create-option", `{"ip_type":"5_bgp","bandwidth_size":5,"share_type":"PER"}`)

// App is a namespace for a Deployment and a LoadBalancer Service, both named web. When the test ends,
// it checks that a further pass writes nothing, and that deleting the Services leaves nothing.
type App struct {
	*Cluster
	Namespace string
	// Kept is the number of cloud resources that are meant to outlive the Services.
	Kept int
	t    *testing.T
}

// Name is the name of an App's Deployment and Service.
const Name = "web"

var background = context.Background()

// App adds a namespace.
func (c *Cluster) App(t *testing.T) *App {
	t.Helper()
	a := &App{Cluster: c, Namespace: c.addNamespace(t), t: t}
	before := len(c.Simulator.Leftovers())
	t.Cleanup(func() {
		services, err := c.Client.CoreV1().Services(a.Namespace).List(background, metav1.ListOptions{})
		require.NoError(t, err)
		if t.Failed() {
			t.Log(c.Run(t, "describe", "services", "-n", a.Namespace))
		} else if slices.ContainsFunc(services.Items, func(s corev1.Service) bool { return len(s.Finalizers) > 0 }) {
			c.RequireQuiet(t)
		}
		for _, s := range services.Items {
			a.deleteService(s.Name)
		}
		require.NoError(t, c.Client.AppsV1().Deployments(a.Namespace).DeleteCollection(background, metav1.DeleteOptions{}, metav1.ListOptions{}))
		require.Len(t, c.Simulator.Leftovers(), before+a.Kept)
	})
	return a
}

// AppIn is App for a namespace of that name. It checks nothing when the test ends.
func (c *Cluster) AppIn(t *testing.T, namespace string) *App {
	t.Helper()
	c.Run(t, "create", "namespace", namespace)
	return &App{Cluster: c, Namespace: namespace, t: t}
}

// Deploy creates the Deployment, whose pods answer on TCP and UDP 8080. It does not wait for them.
func (a *App) Deploy(replicas int32, tune ...func(*appsv1.Deployment)) {
	a.t.Helper()
	labels := map[string]string{"app": Name}
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: Name}, Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: Name, Image: Name, Ports: []corev1.ContainerPort{{ContainerPort: 8080}, {ContainerPort: 8080, Protocol: corev1.ProtocolUDP}},
		}}}},
	}}
	for _, f := range tune {
		f(d)
	}
	_, err := a.Client.AppsV1().Deployments(a.Namespace).Create(background, d, metav1.CreateOptions{})
	require.NoError(a.t, err)
}

// Redeploy edits the Deployment.
func (a *App) Redeploy(edit func(*appsv1.Deployment)) {
	a.t.Helper()
	deployments := a.Client.AppsV1().Deployments(a.Namespace)
	require.NoError(a.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		d, err := deployments.Get(background, Name, metav1.GetOptions{})
		if err == nil {
			edit(d)
			_, err = deployments.Update(background, d, metav1.UpdateOptions{})
		}
		return err
	}))
}

// Pods waits until the Deployment has rolled out and its old pods are gone, and returns the pods' names.
func (a *App) Pods() (names []string) {
	a.t.Helper()
	poll.Until(a.t, "the rollout", func() error {
		d, err := a.Client.AppsV1().Deployments(a.Namespace).Get(background, Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		pods, err := a.Client.CoreV1().Pods(a.Namespace).List(background, metav1.ListOptions{})
		if err != nil {
			return err
		}
		want, s := *d.Spec.Replicas, d.Status
		if s.ObservedGeneration < d.Generation || s.UpdatedReplicas != want || s.AvailableReplicas != want || len(pods.Items) != int(want) {
			return fmt.Errorf("of %d pods, %d are updated and %d available", len(pods.Items), s.UpdatedReplicas, s.AvailableReplicas)
		}
		names = nil
		for _, pod := range pods.Items {
			names = append(names, pod.Name)
		}
		return nil
	})
	return names
}

// Annotate is an edit that takes keys and values in turn. A key without a prefix gets kubernetes.io/.
func Annotate(pairs ...string) func(*corev1.Service) {
	return func(s *corev1.Service) {
		for pair := range slices.Chunk(pairs, 2) {
			key := pair[0]
			if !strings.Contains(key, "/") {
				key = "kubernetes.io/" + key
			}
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, key, pair[1])
		}
	}
}

// Port is an edit that adds a port.
func Port(protocol corev1.Protocol, port int32) func(*corev1.Service) {
	return func(s *corev1.Service) {
		s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{
			Name: strings.ToLower(fmt.Sprint(protocol, "-", port)), Protocol: protocol, Port: port, TargetPort: intstr.FromInt32(8080),
		})
	}
}

// Expose creates the Service with the port TCP 80. It does not wait for the load balancer.
func (a *App) Expose(edits ...func(*corev1.Service)) *corev1.Service {
	a.t.Helper()
	s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: Name},
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": Name}}}
	Port(corev1.ProtocolTCP, 80)(s)
	for _, edit := range edits {
		edit(s)
	}
	s, err := a.Client.CoreV1().Services(a.Namespace).Create(background, s, metav1.CreateOptions{})
	require.NoError(a.t, err)
	return s
}

// Service reads the Service.
func (a *App) Service() *corev1.Service {
	a.t.Helper()
	s, err := a.Client.CoreV1().Services(a.Namespace).Get(background, Name, metav1.GetOptions{})
	require.NoError(a.t, err)
	return s
}

// Edit changes the Service.
func (a *App) Edit(edits ...func(*corev1.Service)) {
	a.t.Helper()
	require.NoError(a.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		s := a.Service()
		for _, edit := range edits {
			edit(s)
		}
		_, err := a.Client.CoreV1().Services(a.Namespace).Update(background, s, metav1.UpdateOptions{})
		return err
	}))
}

// Condition waits for LoadBalancerReady to have that status and reason, and returns the Service.
func (a *App) Condition(status metav1.ConditionStatus, reason string) (s *corev1.Service) {
	a.t.Helper()
	poll.Until(a.t, fmt.Sprintf("LoadBalancerReady to be %s with %s", status, reason), func() error {
		s = a.Service()
		if c := meta.FindStatusCondition(s.Status.Conditions, "LoadBalancerReady"); c == nil || c.Status != status || c.Reason != reason {
			return fmt.Errorf("it is %+v", c)
		}
		return nil
	})
	return s
}

// Healthy waits until LoadBalancerHealthy counts every member of every port as healthy, and returns the Service.
func (a *App) Healthy() (s *corev1.Service) {
	a.t.Helper()
	counts := regexp.MustCompile(`has (\d+) of (\d+) members healthy`)
	poll.Until(a.t, "all members to be healthy", func() error {
		s = a.Service()
		c := meta.FindStatusCondition(s.Status.Conditions, "LoadBalancerHealthy")
		if c == nil || c.Status != metav1.ConditionTrue {
			return fmt.Errorf("the condition is %+v", c)
		}
		whole := slices.DeleteFunc(counts.FindAllStringSubmatch(c.Message, -1), func(m []string) bool { return m[1] != m[2] })
		if len(whole) != len(s.Spec.Ports) {
			return fmt.Errorf("the message is %q", c.Message)
		}
		return nil
	})
	return s
}

// Ready waits for the load balancer and its lasting health checks, and returns its first address with a port.
func (a *App) Ready(port uint16) netip.AddrPort {
	a.t.Helper()
	s := a.Condition(metav1.ConditionTrue, "EnsuredLoadBalancer")
	require.NotEmpty(a.t, s.Status.LoadBalancer.Ingress)
	poll.Until(a.t, "the lasting health checks", func() error { return CheckFastProbesEnded(a.Sandbox, s.UID, time.Second) })
	return netip.AddrPortFrom(netip.MustParseAddr(s.Status.LoadBalancer.Ingress[0].IP), port)
}

// Event waits for an event on the Service.
func (a *App) Event(reason, text string) string {
	a.t.Helper()
	return a.Cluster.Event(a.t, a.Namespace, Name, reason, text)
}

// Delete deletes the Service and waits until it is gone.
func (a *App) Delete() {
	a.t.Helper()
	a.deleteService(Name)
}

func (a *App) deleteService(name string) {
	a.t.Helper()
	services := a.Client.CoreV1().Services(a.Namespace)
	if err := services.Delete(background, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		require.NoError(a.t, err)
	}
	poll.Until(a.t, "the Service "+name+" to go", func() error {
		s, err := services.Get(background, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(err, fmt.Errorf("it has the finalizers %v and the conditions %+v", s.Finalizers, s.Status.Conditions))
	})
}
