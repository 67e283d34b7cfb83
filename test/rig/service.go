package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/reconcile"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/traffic"
)

// PodPort is the port that every pod listens on.
const PodPort = 8080

// KubeProxyPort is where every node reports its health.
const KubeProxyPort = 10256

// Finalizer goes on a Service before its first cloud write.
const Finalizer = "service.kubernetes.io/load-balancer-cleanup"

// PublicIP asks for an EIP, as the value of elb.eip-auto-create-option.
const PublicIP = `{"ip_type":"5_bgp","bandwidth_size":5,"share_type":"PER"}`

// Service is a LoadBalancer Service. Each node answers on its node ports with the node's name, and each
// pod on PodPort with its own.
type Service struct {
	*corev1.Service
	Endpoints []cloud.Endpoint
	// Unsettled excuses the Service from needing no step when the test ends.
	Unsettled bool
	// Verdict is the LoadBalancerReady condition, as the last pass that finished has left it.
	Verdict cloud.Readiness
	// LastSeen is the message of the condition LoadBalancerEditsTracked.
	LastSeen string

	rig       *Cluster
	placement string
	nodePort  int32
	// deleted is set when the Service is being deleted, and released once its load balancer has gone.
	deleted, released bool
	// vanished is set if it went without a release.
	vanished bool
	// applied is the Service as it was last found ready. It is nil once a pass has begun to change more than backends.
	applied *corev1.Service
}

// Service adds a Service with the port TCP 80, and annotations as for Annotate. It syncs nothing.
func (r *Cluster) Service(name string, annotations ...string) *Service {
	s := &Service{rig: r, nodePort: 30000 + 100*int32(len(r.services)), Service: &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(uuid.NewString()), Annotations: map[string]string{}},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol}},
	}}
	// As in a cluster, where the time is given in whole seconds, later Services are no older than earlier ones.
	s.CreationTimestamp = metav1.Now().Rfc3339Copy()
	r.services = append(r.services, s)
	return s.Annotate(annotations...).AddPort(corev1.ProtocolTCP, 80)
}

func fullKey(key string) string {
	if strings.Contains(key, "/") {
		return key
	}
	return "kubernetes.io/" + key
}

// Annotate takes keys and values in turn. A key without a prefix gets kubernetes.io/.
func (s *Service) Annotate(pairs ...string) *Service {
	for pair := range slices.Chunk(pairs, 2) {
		s.Annotations[fullKey(pair[0])] = pair[1]
	}
	return s
}

// Unannotate removes annotations.
func (s *Service) Unannotate(keys ...string) *Service {
	for _, key := range keys {
		delete(s.Annotations, fullKey(key))
	}
	return s
}

// AddPort adds a port named like "tcp-80", with a node port of its own.
func (s *Service) AddPort(protocol corev1.Protocol, port int32) *Service {
	s.nodePort++
	s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{
		Name: strings.ToLower(fmt.Sprint(protocol, "-", port)), Protocol: protocol, Port: port, NodePort: s.nodePort, TargetPort: intstr.FromInt32(PodPort),
	})
	return s
}

// AddPod adds a ready endpoint for all ports so far.
func (s *Service) AddPod(name, node, address string) *Service {
	ports := map[string]int32{}
	for _, port := range s.Spec.Ports {
		ports[port.Name] = PodPort
	}
	s.Endpoints = append(s.Endpoints, cloud.Endpoint{Pod: name, Node: node, Address: netip.MustParseAddr(address), Ports: ports})
	return s
}

// Snapshot is what the core would hand to the provider.
func (s *Service) Snapshot() *cloud.Snapshot {
	r := s.rig
	return &cloud.Snapshot{
		Owner:       cloud.Owner{Cluster: r.ClusterID, UID: string(s.UID), Namespace: s.Namespace, Name: s.Name},
		ClusterName: r.ClusterName, Service: s.DeepCopy(), Release: s.deleted, Placement: s.placement, LastSeen: s.LastSeen,
		Nodes: cloud.NewNodeSet(r.Nodes), Endpoints: slices.Clone(s.Endpoints), Defaults: r.Defaults, Secrets: r.Secrets,
		ConfigMaps: r.ConfigMaps, EndpointsUnknown: r.EndpointsUnknown, NamespaceID: s.namespaceID, Others: s.others, NameOf: s.nameOf,
	}
}

func (s *Service) namespaceID(context.Context) (cloud.NamespaceID, error) {
	if s.rig.NamespaceID != nil {
		return s.rig.NamespaceID()
	}
	return cloud.NamespaceID{UID: s.rig.ClusterID + "/" + s.Namespace}, nil
}

func (s *Service) others() (others []*corev1.Service) {
	for _, other := range s.rig.services {
		if other != s && !other.released {
			others = append(others, other.DeepCopy())
		}
	}
	return others
}

func (s *Service) nameOf(uid string) string {
	for _, other := range s.rig.services {
		if string(other.UID) == uid && !other.released {
			return other.Namespace + "/" + other.Name
		}
	}
	return ""
}

func (s *Service) startPrograms() {
	if s.rig.OwnPrograms {
		return
	}
	for _, node := range s.rig.Nodes {
		for _, ip := range node.InternalIPs {
			for _, port := range s.Spec.Ports {
				s.rig.run(node.Name, netip.AddrPortFrom(ip, uint16(port.NodePort)))
			}
			s.rig.run(node.Name, netip.AddrPortFrom(ip, KubeProxyPort))
			hosts := slices.ContainsFunc(s.Endpoints, func(e cloud.Endpoint) bool { return e.Node == node.Name })
			if port := s.Spec.HealthCheckNodePort; port != 0 && hosts {
				s.rig.run(node.Name, netip.AddrPortFrom(ip, uint16(port)))
			}
		}
	}
	for _, e := range s.Endpoints {
		s.rig.run(e.Pod, netip.AddrPortFrom(e.Address, PodPort))
	}
}

// Plan is a drift check that applies nothing.
func (s *Service) Plan() *cloud.Plan {
	s.rig.T.Helper()
	snapshot := s.Snapshot()
	snapshot.NotBefore = time.Now()
	plan, err := s.rig.Balancers.Plan(context.Background(), snapshot)
	require.NoError(s.rig.T, err)
	return plan
}

// Sync is one pass of the core: plan, apply, plan again, and publish the addresses. It returns the second plan.
func (s *Service) Sync() (*cloud.Plan, error) { return s.Pass(context.Background(), time.Time{}) }

// Repair is Sync as a drift check.
func (s *Service) Repair() (*cloud.Plan, error) { return s.Pass(context.Background(), time.Now()) }

// Pass is Sync from reads made after notBefore. The end of ctx is the end of the controller, which then publishes nothing.
func (s *Service) Pass(ctx context.Context, notBefore time.Time) (*cloud.Plan, error) {
	plan, err := s.reconcile(ctx, notBefore)
	if ctx.Err() != nil {
		return plan, err
	}
	unedited := s.applied != nil && maps.Equal(s.applied.Annotations, s.Annotations) && reflect.DeepEqual(s.applied.Spec, s.Spec)
	s.Verdict, s.applied = cloud.Judge(plan, err, unedited), nil
	if s.Verdict.Ready {
		s.applied = s.DeepCopy()
	}
	return plan, err
}

func (s *Service) reconcile(ctx context.Context, notBefore time.Time) (*cloud.Plan, error) {
	ctx, snapshot := klog.NewContext(ctx, klog.Logger{}), s.Snapshot()
	s.startPrograms()
	snapshot.NotBefore = notBefore
	makePlan := func(ctx context.Context) (*cloud.Plan, error) {
		snapshot.LastSeen = s.LastSeen
		return s.rig.Balancers.Plan(ctx, snapshot)
	}
	result, err := s.rig.Reconcile(ctx, reconcile.Job{Plan: makePlan, Approve: s.approve, Outcome: makePlan, Release: s.deleted})
	if err != nil {
		return nil, errors.Join(result.StepErr, err)
	}
	plan, err := result.Plan, result.StepErr
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err == nil && plan.Waiting != nil {
		err = plan.Waiting
	}
	s.released = s.deleted && err == nil && plan.Done() && !plan.Paused
	if len(plan.Addresses) > 0 || plan.Withdrawn {
		s.placement = cmp.Or(plan.Placement, s.placement)
		s.LastSeen = cmp.Or(plan.LastSeen, s.LastSeen)
		s.Status.LoadBalancer.Ingress = nil
		for _, address := range plan.Addresses {
			s.Status.LoadBalancer.Ingress = append(s.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{IP: address.String()})
		}
	}
	return plan, err
}

// approve records what the controller writes to a Service before the first cloud write.
func (s *Service) approve(plan *cloud.Plan) ([]cloud.Step, string, error) {
	if !plan.OnlyFollowsBackends() {
		s.applied = nil
	}
	if len(plan.Steps) > 0 {
		s.Finalizers, s.placement = []string{Finalizer}, cmp.Or(plan.Placement, s.placement)
		s.LastSeen = cmp.Or(plan.LastSeen, s.LastSeen)
	}
	return plan.Steps, "", nil
}

// Readiness is the verdict of a drift check that applies nothing, for a Service that has just been edited.
func (s *Service) Readiness() cloud.Readiness {
	s.rig.T.Helper()
	return cloud.Judge(s.Plan(), nil, false)
}

// Settle syncs until no step is left and nothing is being waited for. It fails the test on an error.
func (s *Service) Settle() *cloud.Plan {
	s.rig.T.Helper()
	var plan *cloud.Plan
	poll.Until(s.rig.T, "the Service to settle", func() error {
		var err error
		plan, err = s.Sync()
		if cloud.IsPending(err) {
			return err
		}
		require.NoError(s.rig.T, err)
		if len(plan.Steps) > 0 || plan.Recheck && !awaitsPerson(plan) {
			return fmt.Errorf("recheck is %t, and these steps remain: %q", plan.Recheck, Texts(plan.Steps))
		}
		return nil
	})
	return plan
}

// Converge is Settle for a Service that must have no problems.
func (s *Service) Converge() *cloud.Plan {
	s.rig.T.Helper()
	plan := s.Settle()
	require.Empty(s.rig.T, Messages(plan))
	require.NotEmpty(s.rig.T, plan.Addresses)
	return plan
}

// MarkDeleted makes later syncs release the load balancer.
func (s *Service) MarkDeleted() { s.deleted, s.DeletionTimestamp = true, new(metav1.Now()) }

// Forget hides a deleted Service from the others, as when it had no finalizer to hold it back.
func (s *Service) Forget() { s.released = true }

// Delete releases the load balancer, and returns a plan with the warnings that this gave.
func (s *Service) Delete() *cloud.Plan {
	s.rig.T.Helper()
	s.MarkDeleted()
	return s.Settle()
}

// Address is the first address in the status.
func (s *Service) Address() netip.Addr {
	s.rig.T.Helper()
	require.NotEmpty(s.rig.T, s.Status.LoadBalancer.Ingress)
	return netip.MustParseAddr(s.Status.LoadBalancer.Ingress[0].IP)
}

// At is a port on that address.
func (s *Service) At(port uint16) netip.AddrPort { return netip.AddrPortFrom(s.Address(), port) }

// InternetClient is a client on the internet.
func (r *Cluster) InternetClient() traffic.Client {
	return traffic.From(r.T, r.Simulator.Network(), traffic.Internet)
}

// Serves waits until HTTP requests to port 80 are answered by exactly these nodes or pods.
func (s *Service) Serves(names ...string) {
	s.rig.T.Helper()
	s.rig.InternetClient().Reaches(traffic.HTTP, s.At(80), names...)
}
