package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/test/e2e/harness"
)

// unusedRange is a range that is reserved for documentation.
const unusedRange = "192.0.2.0/24"

var app = map[string]string{"app": "hawser-live"}

// deploy starts a pod in a namespace of its own, and returns that.
func (s *liveEnv) deploy(t *testing.T) string {
	core := s.cluster.CoreV1()
	namespace, err := core.Namespaces().Create(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "hawser-live-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, core.Namespaces().Delete(context.Background(), namespace.Name, metav1.DeleteOptions{}))
	})
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Labels: app},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: *image, Ports: []corev1.ContainerPort{{ContainerPort: 80}}}}},
	}
	// A pod is refused until its namespace has a service account.
	s.await(s.ctx, t, "pod created", func() error {
		_, err := core.Pods(namespace.Name).Create(s.ctx, pod, metav1.CreateOptions{})
		return err
	})
	return namespace.Name
}

func (s *liveEnv) testBalancer(t *testing.T, namespace, class string) {
	services := s.cluster.CoreV1().Services(namespace)
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: class}, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, LoadBalancerClass: new(spec.LoadBalancerClass), Selector: app, Ports: []corev1.ServicePort{{Port: 80}},
	}}
	harness.PublicIP(service)
	// The cluster's defaults must not keep anything that is billed.
	harness.Annotate("elb.class", class, "elb.keep-eip", "false", "elb.instance-reclaim-policy", "alwaysDelete")(service)
	service, err := services.Create(s.ctx, service, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { s.remove(t, service) })
	s.await(s.ctx, t, "answers", func() error { return s.ask(service) })

	pool := s.poolsOf(t, service)[0]
	require.NoError(t, s.cloud.DeleteMember(s.ctx, pool.ID, model.MemberFields{ID: pool.Members[0].ID}))
	s.await(s.ctx, t, "a deleted member is back", func() error {
		members, err := s.cloud.Members(s.ctx, pool.ID)
		if len(members) != len(pool.Members) || slices.ContainsFunc(members, func(m model.Member) bool { return m.ID == pool.Members[0].ID || !m.Online() }) {
			return errors.Join(err, fmt.Errorf("the members are %+v", members))
		}
		return nil
	})

	patch := func(text string) {
		_, err := services.Patch(s.ctx, class, types.MergePatchType, []byte(text), metav1.PatchOptions{})
		require.NoError(t, err)
	}
	patch(`{"spec":{"loadBalancerSourceRanges":["` + unusedRange + `"]}}`)
	s.await(s.ctx, t, "source ranges shut this machine out", func() error {
		if s.ask(service) == nil {
			return errors.New("it still answers")
		}
		return nil
	})
	patch(`{"spec":{"loadBalancerSourceRanges":null}}`)
	s.await(s.ctx, t, "answers again", func() error { return s.ask(service) })
}

func (s *liveEnv) ask(service *corev1.Service) error {
	service, err := s.cluster.CoreV1().Services(service.Namespace).Get(s.ctx, service.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if len(service.Status.LoadBalancer.Ingress) == 0 {
		return fmt.Errorf("it has no address: %v", service.Status.Conditions)
	}
	response, err := s.internet.Get("http://" + service.Status.LoadBalancer.Ingress[0].IP)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func marked(service *corev1.Service, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		owner, _ := cloud.ParseMark(text)
		return owner.UID == string(service.UID)
	})
}

func (s *liveEnv) poolsOf(t *testing.T, service *corev1.Service) []model.Pool {
	pools, err := s.cloud.Pools().List(s.ctx, nil)
	require.NoError(t, err)
	pools = slices.DeleteFunc(pools, func(p model.Pool) bool { return !marked(service, p.Description) || len(p.Members) == 0 })
	require.Len(t, pools, 1, "a pool with members carries the Service's mark")
	return pools
}

// remove deletes the Service, and waits until nothing has its mark.
func (s *liveEnv) remove(t *testing.T, service *corev1.Service) {
	ctx, services := context.Background(), s.cluster.CoreV1().Services(service.Namespace)
	s.await(ctx, t, "deleted", func() error {
		if err := services.Delete(ctx, service.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(err, errors.New("the Service is still there, and its resources are billed; see hawser doctor"))
		}
		balancers, balancerErr := s.cloud.Balancers().List(ctx, nil)
		groups, groupErr := s.cloud.IPGroups().List(ctx, nil)
		eips, eipErr := s.cloud.EIPs(ctx)
		if slices.ContainsFunc(balancers, func(b model.Balancer) bool { return marked(service, b.Description) }) ||
			slices.ContainsFunc(groups, func(g model.IPGroup) bool { return marked(service, g.Description) }) ||
			slices.ContainsFunc(eips, func(e model.EIP) bool { return marked(service, e.Alias, e.BandwidthName) }) {
			return errors.New("resources are left, and are billed; see hawser orphans")
		}
		return errors.Join(balancerErr, groupErr, eipErr)
	})
}
