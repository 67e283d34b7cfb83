package bench

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/test/e2e/harness"
)

var (
	fiftyNodes = setting{cloud: huawei{}, nodes: 50}
	tenNodes   = setting{cloud: huawei{}, nodes: 10}
	// unprobed is for hundreds of Services. Probing thousands of members would take the cores from the contender.
	unprobed = setting{cloud: huawei{}, nodes: 10, tune: func(o *sandbox.Options) { o.Cloud.CarriesTraffic = func(string) bool { return false } }}
)

func huaweiSuite() suite {
	return suite{
		name: "huawei", peer: harness.Peer(false),
		tuning: sandbox.ControllerOptions{Args: []string{
			"--concurrent-service-syncs=10", "--concurrent-node-syncs=10", "--node-status-update-frequency=5m",
		}},
		series: slices.Concat([]series{
			{setting{cloud: huawei{}, nodes: 1}, []work{scaleUp(chainOf(1))}, true},
			{fiftyNodes, []work{{"b", "One Service on 50 nodes", oneService, creationFloor}}, true},
			{tenNodes, serviceWorks(creationFloor, chainOf(2)), true},
			{tenNodes, []work{{"c-limited", "c at 20 calls a second", servicesUnderLimit, limitedFloor}}, false},
			{setting{cloud: huawei{}, nodes: 6}, []work{{"endpoints", "Endpoint to members, p99", endpointChanges, chainOf(1)}}, false},
		},
			atBothSizes(firstAnswerOn(huawei{}, "answer", "New Service to first answer", creationFloor)),
			atBothSizes(firstAnswerOn(huawei{sim.OTC}, "answer-otc", "The same on OTC", creationFloor)),
			atBothSizes(gateSeries),
			atBothSizes(publicSeries),
			atBothSizes(deletionSeries),
			atBothSizes(oneServiceOnOTC), handoverSeries(tenNodes), renewalSeries(tenNodes, huaweiTLS),
			commandsOnHuawei().series(),
			atBothSizes(dnatSeries),
			atBothSizes(routesSeries),
			atBothSizes(largeSeries),
		),
	}
}

// oneServiceOnOTC is not compared: the incumbent finds only the first page of servers where ECS ignores its filter, as there.
func oneServiceOnOTC(n size) series {
	nodes := n.of(fiftyNodes.nodes)
	title := fmt.Sprintf("One Service on %d nodes on OTC", nodes)
	return series{setting{cloud: huawei{sim.OTC}, nodes: nodes}, []work{{"b-otc", title, oneService, creationFloor}}, false}
}

// creationFloor is this chain: create the load balancer, see it active, create a pool, and then create
// the pool's listener, health check and members side by side.
func creationFloor(cloud timings) time.Duration { return cloud.provision + 4*cloud.latency }

// limitedFloor is the time to create the first load balancer, plus four writes for every port at the rate limit.
func limitedFloor(cloud timings) time.Duration {
	return max(creationFloor(cloud), cloud.latency+cloud.provision+atLimit(manyServices*len(ports)*4))
}

// huawei gives each Service a dedicated load balancer.
type huawei struct{ profile sim.Profile }

func (h huawei) configure(options *sandbox.Options, cloud timings) {
	options.Cloud = sim.Options{
		Profile: h.profile, Latency: cloud.latency, ProvisionTime: cloud.provision, SubnetCIDR: netip.MustParsePrefix("10.0.0.0/22"),
		// The controller that Hawser replaces adds no security group rules.
		Quotas: sim.LiftedQuotas, OpenDefaultGroup: true,
	}
}

func (h huawei) prepare(*sandbox.Sandbox) (cloud, error) { return h, nil }

func (huawei) configLines(box *sandbox.Sandbox) []string {
	return []string{"[Vpc]", "id=" + box.Cloud.DefaultVPC().ID, "subnet-id=" + box.Cloud.DefaultSubnet().IPv4SubnetID}
}

func (huawei) addServer(box *sandbox.Sandbox, name string) (server, error) {
	return addECS(box, sim.ServerSpec{Name: name})
}

func addECS(box *sandbox.Sandbox, spec sim.ServerSpec) (server, error) {
	return addECSWith(box, spec, kubelet.Options{})
}

func addECSWith(box *sandbox.Sandbox, spec sim.ServerSpec, options kubelet.Options) (server, error) {
	ecs, err := box.Cloud.AddServer(spec)
	return server{id: ecs.ID, name: ecs.Name, zone: ecs.Zone, address: ecs.Address, startKubelet: func(ctx context.Context) error {
		_, err := box.AddKubelet(ctx, ecs, options)
		return err
	}}, err
}

// annotate sets what the incumbent needs to make a dedicated load balancer with health checks.
func (huawei) annotate(box *sandbox.Sandbox, service *corev1.Service) {
	harness.Annotate("elb.class", "dedicated", "elb.lb-algorithm", "ROUND_ROBIN",
		"elb.availability-zones", box.Cloud.Zones()[0], "elb.health-check-flag", "on")(service)
}

func (huawei) verifyBalancers(box *sandbox.Sandbox, services []exposed) error {
	state := box.Cloud.State()
	listeners := 0
	for _, service := range services {
		listeners += len(service.Spec.Ports)
		lb := state.LoadBalancer(service.address)
		if lb == nil || !lb.Dedicated || lb.Status != "ACTIVE" {
			return fmt.Errorf("no dedicated load balancer is active at %s for the Service %s", service.address, service.Name)
		}
		if err := service.verifyPorts(func(port, nodePort int) error {
			listener := lb.Listener("TCP", port)
			if listener == nil || listener.Pool == nil || listener.Pool.Monitor == nil {
				return errors.New("it lacks a listener, a pool or a health check")
			}
			return verifyMembers(listener.Pool.Members, memberTarget, service.backends, nodePort)
		}); err != nil {
			return err
		}
	}
	if n := len(services); len(state.LoadBalancers) != n || len(state.Listeners) != listeners || len(state.Pools) != listeners {
		return fmt.Errorf("%d Services have %d load balancers, %d listeners and %d pools", n, len(state.LoadBalancers), len(state.Listeners), len(state.Pools))
	}
	return nil
}

func memberTarget(m sim.Member) netip.AddrPort {
	if m.Weight == 0 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(m.Address, uint16(m.Port))
}

func (huawei) refreshes(call calls.Call) bool { return call.Service == "ecs" }

// pollInterval is zero, since the last writes of every work take effect at once.
func (huawei) pollInterval(timings) time.Duration { return 0 }
