package build

import (
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/quota"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

var (
	owner      = cloud.Owner{Cluster: "prod", UID: "0b0e5d6c-0000-4000-8000-000000000001", Namespace: "shop", Name: "web"}
	nodeSubnet = model.Subnet{Name: "nodes", VPCID: "vpc", IPv4SubnetID: "subnet", NetworkID: "network", CIDR: netip.MustParsePrefix("10.0.0.0/24")}
)

// fakeProject answers the look-ups for a project with one subnet, two zones, and a server for each Node.
type fakeProject struct {
	// subnetErr fails the look-ups of subnets, and full makes every reservation fail.
	subnetErr error
	full      bool
}

func (f fakeProject) Subnet(_ context.Context, id string) (*model.Subnet, error) {
	if f.subnetErr != nil || id != nodeSubnet.IPv4SubnetID && id != nodeSubnet.NetworkID {
		return nil, f.subnetErr
	}
	return &nodeSubnet, nil
}

func (f fakeProject) SubnetOf(ctx context.Context, _ string, address netip.Addr) (*model.Subnet, error) {
	if !nodeSubnet.CIDR.Contains(address) {
		return nil, nil
	}
	return f.Subnet(ctx, nodeSubnet.NetworkID)
}

func (fakeProject) Zones(context.Context, []catalog.Layer) ([][]string, error) {
	return [][]string{{"zone-a", "zone-b"}}, nil
}

func (fakeProject) Flavors(_ context.Context, layer catalog.Layer) ([]model.Flavor, error) {
	return []model.Flavor{{ID: "elastic-" + string(layer), Type: string(layer) + "_elastic_max"}}, nil
}

func (fakeProject) LookupInSet(_ context.Context, nodes []*cloud.Node) (results []inventory.Result, _ error) {
	for _, node := range nodes {
		results = append(results, inventory.Result{Server: &cloud.Server{NICs: []cloud.NIC{{Network: "vpc", Fixed: node.InternalIPs}}}})
	}
	return results, nil
}

func (fakeProject) FindSecurityPolicy(context.Context, string) error { return nil }

func (fakeProject) Bandwidth(context.Context, string, time.Time) (model.Bandwidth, error) {
	return model.Bandwidth{}, nil
}

func (fakeProject) EIPTags(context.Context, string) ([]model.Tag, error) { return nil, nil }

func (fakeProject) WhyRefused(string, netip.AddrPort) string { return "" }

func (f fakeProject) Reserve(context.Context, *cloud.Snapshot, *state.Observed, quota.Counts) ([]cloud.Problem, bool) {
	if f.full {
		return []cloud.Problem{cloud.Blocker(cloud.ReasonQuota, "no room")}, false
	}
	return nil, false
}

func (fakeProject) Cancel(string) {}

func (fakeProject) MemberRoom(context.Context, *state.Observed, int) (int, state.Limits) {
	return 500, state.Limits{Free: -1}
}

// scenario is the input of a build.
type scenario struct {
	service *corev1.Service
	nodes   []cloud.Node
	secrets map[string]cloud.Secret
	have    *state.Observed
	project fakeProject
	options Options
}

func node(n int) cloud.Node {
	address := netip.AddrFrom4([4]byte{10, 0, 0, byte(n)})
	return cloud.Node{Name: fmt.Sprint("node-", n), Zone: "zone-a", Ready: true, InternalIPs: []netip.Addr{address}}
}

// newService is a dedicated Service with the port 80, in a cluster of two nodes. The cloud has nothing for it.
func newService() *scenario {
	return &scenario{
		service: &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", Annotations: map[string]string{"kubernetes.io/elb.class": "dedicated"}},
			Spec: corev1.ServiceSpec{
				Type:  corev1.ServiceTypeLoadBalancer,
				Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 80, NodePort: 30080}},
			},
		},
		nodes: []cloud.Node{node(1), node(2)},
		have:  &state.Observed{},
	}
}

// servingService is newService once the cloud has all that it asks for.
func servingService() *scenario {
	s := newService()
	s.service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "10.0.0.100"}}
	s.have.Balancers = []state.ObservedBalancer{{
		Owned: true,
		Balancer: model.Balancer{
			ID: "lb", Name: "k8s_service_kubernetes_shop_web", Description: owner.Mark(), Tags: mark.Tags(owner), Dedicated: true,
			VPCID: "vpc", SubnetID: "subnet", Address: "10.0.0.100", Zones: []string{"zone-a"}, L4FlavorID: "elastic-L4",
		},
		OwnListeners: []model.Listener{{ID: "listener", Description: owner.Mark(), Protocol: "TCP", Port: 80, PoolID: "pool", KeepaliveTimeout: 300}},
	}}
	pool := state.ObservedPool{
		Pool:    model.Pool{ID: "pool", Name: "pl_web_TCP_80", Description: owner.Mark(), Protocol: "TCP", Algorithm: "ROUND_ROBIN"},
		Monitor: &model.Monitor{ID: "monitor", Enabled: true, Type: "TCP", Delay: 5, Timeout: 3, Retries: 3},
	}
	for _, n := range s.nodes {
		name := mark.MemberName(pool.Name, n.Name)
		pool.Members = append(pool.Members, model.Member{ID: n.Name, Name: name, Address: n.InternalIPs[0].String(), Port: 30080, Weight: 1, Health: "ONLINE"})
	}
	s.have.Pools = []state.ObservedPool{pool}
	return s
}

func (s *scenario) annotate(key, value string) { s.service.Annotations[key] = value }

func (s *scenario) addPort(port int32) {
	s.service.Spec.Ports = append(s.service.Spec.Ports, corev1.ServicePort{Name: "more", Protocol: corev1.ProtocolTCP, Port: port, NodePort: 30000 + port})
}

// plan runs build and diff. The result has the problems of the settings too.
func (s *scenario) plan(t *testing.T) (result *Result, steps []cloud.Step) {
	snapshot := &cloud.Snapshot{Owner: owner, Service: s.service, Nodes: cloud.NewNodeSet(s.nodes), Defaults: &setting.Defaults{}, Secrets: s.secrets}
	settings := spec.Parse(spec.Input{Service: s.service, ClusterName: "kubernetes", Defaults: snapshot.Defaults})
	builder := &Builder{Lookups: s.project, Quotas: s.project, Config: &config.Config{}, FastProbeLimit: time.Minute}
	result, err := builder.Build(t.Context(), observe.Service{Snapshot: snapshot, Spec: settings}, s.have, s.options)
	require.NoError(t, err)
	result.Report(cloud.ProblemsOf(settings.Findings)...)
	for _, change := range diff.Diff(s.have, result.Desired, result.Limits, &result.Draft) {
		steps = append(steps, change.Step)
	}
	return result, steps
}
