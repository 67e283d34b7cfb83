package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/e2e/harness"
)

var (
	publicSubnet  = setting{cloud: oracle{}, nodes: 1}
	privateSubnet = setting{cloud: oracle{private: true}, nodes: 1}
	tenInstances  = setting{cloud: oracle{nodeIP: true}, nodes: 10}
)

func ociSuite() suite {
	return suite{
		name: "oci", peer: harness.Peer(true),
		tuning: sandbox.ControllerOptions{
			// Every Service has a worker, and the API server's client is as fast as Hawser's.
			Args: []string{"--concurrent-service-syncs=32", "--concurrent-node-syncs=32", "--kube-api-qps=300", "--kube-api-burst=600"},
			// Its rate limiter fails a call instead of delaying it, and the Service then backs off.
			ConfigLines: []string{"rateLimiter:", "  disableRateLimiter: true"},
		},
		series: slices.Concat([]series{
			// A VNIC can be read only once a listing has named it.
			{publicSubnet, []work{scaleUp(chainOf(2))}, true},
			{privateSubnet, []work{{"a-private", "The same in a private subnet", newNodes, chainOf(1)}}, true},
			{tenInstances, serviceWorks(wholeCreationFloor, queuedUpdatesFloor), true},
		},
			atBothSizes(firstAnswerOn(oracle{nodeIP: true}, "answer", "New Service to first answer", wholeCreationFloor)),
			[]series{fewServicesOnOCI()},
			atBothSizes(arrivingNodesOnOCI),
			atBothSizes(manyServicesOnOCI),
			handoverSeries(tenInstances), renewalSeries(spreadInstances, ociTLS),
			commandsOnOCI().series(),
		),
	}
}

// wholeCreationFloor is one call that creates a load balancer with all its parts, and one that sees it active.
func wholeCreationFloor(cloud timings) time.Duration { return cloud.provision + 2*cloud.latency }

// queuedUpdatesFloor is a work request for each port's backend set. A load balancer works on one at a time.
func queuedUpdatesFloor(cloud timings) time.Duration {
	return cloud.latency + time.Duration(len(ports))*cloud.provision
}

// oracle gives each Service a public, flexible LB, with its rules in the subnets' security lists.
type oracle struct {
	// private puts the instances in a subnet that forbids public addresses. Otherwise each has one.
	private bool
	// nodeIP gives the kubelets --node-ip. Oracle's controller looks at a new Node once, and passes over one without an address.
	nodeIP bool
	// spread puts the load balancers in several subnets: see spreadBalancers.
	spread bool
	// subnet is that of the instances, and fronts are those of the load balancers. prepare sets them.
	subnet oci.Subnet
	fronts []oci.Subnet
}

// configure makes every work request as long as a creation, as they are on the real cloud.
func (oracle) configure(options *sandbox.Options, cloud timings) {
	options.OCI = &oci.Options{Latency: cloud.latency, ProvisionTime: cloud.provision, UpdateTime: cloud.provision}
}

func (o oracle) prepare(box *sandbox.Sandbox) (_ cloud, err error) {
	o.fronts = []oci.Subnet{box.OCI.BalancerSubnet()}
	if o.subnet = box.OCI.NodeSubnet(); o.private {
		o.subnet, err = box.OCI.AddSubnet(oci.SubnetSpec{Name: "private", CIDR: netip.MustParsePrefix("10.0.32.0/20"), Private: true})
	}
	if err == nil && o.spread {
		err = o.spreadBalancers(box.OCI)
	}
	return o, err
}

func (oracle) configLines(*sandbox.Sandbox) []string { return nil }

// addServer gives the kubelet a providerID, without which Oracle's controller never initialises a Node.
func (o oracle) addServer(box *sandbox.Sandbox, name string) (server, error) {
	zone := box.OCI.Zones()[0]
	instance, err := box.OCI.AddInstance(oci.InstanceSpec{
		Name: name, AvailabilityDomain: zone, VNICSpec: oci.VNICSpec{SubnetID: o.subnet.ID, PublicIP: !o.private},
	})
	options := kubelet.Options{ProviderID: instance.ID}
	if o.nodeIP {
		options.NodeIPs = []netip.Addr{instance.Address}
	}
	return server{
		id: instance.ID, name: name, zone: zone, address: instance.Address, public: instance.PublicAddress,
		labels:      map[string]string{corev1.LabelTopologyZone: zone, "oci.oraclecloud.com/fault-domain": instance.FaultDomain},
		annotations: map[string]string{"oci.oraclecloud.com/compartment-id": instance.CompartmentID},
		startKubelet: func(ctx context.Context) error {
			_, err := box.AddKubeletOnInstance(ctx, instance, options)
			return err
		},
	}, err
}

func (o oracle) annotate(_ *sandbox.Sandbox, service *corev1.Service) {
	const shape = "service.beta.kubernetes.io/oci-load-balancer-shape"
	harness.Annotate(shape, "flexible", shape+"-flex-min", "10", shape+"-flex-max", "100")(service)
	if o.spread {
		harness.Annotate("service.beta.kubernetes.io/oci-load-balancer-subnet1", o.frontOf(service).ID)(service)
	}
}

func (o oracle) verifyBalancers(box *sandbox.Sandbox, services []exposed) error {
	if box.OCI.Busy() {
		return errors.New("a work request is under way")
	}
	state := box.OCI.State()
	nodeRules := state.SecurityList(o.subnet.SecurityListIDs[0]).Ingress
	for _, service := range services {
		front := o.frontOf(service.Service)
		frontRules := state.SecurityList(front.SecurityListIDs[0])
		verifyPath := func(port int) error {
			return cmp.Or(verifyRule(frontRules.Egress, o.subnet.CIDR.String(), port), verifyRule(nodeRules, front.CIDR.String(), port))
		}
		lb := state.Balancer(service.address)
		if lb == nil || lb.Kind != oci.LB || lb.State != oci.Active || len(lb.Listeners) != len(ports) || len(lb.BackendSets) != len(ports) {
			return fmt.Errorf("no LB with a listener and a backend set for each port is active at %s for the Service %s", service.address, service.Name)
		}
		sets := map[int]oci.BackendSet{}
		for _, listener := range lb.Listeners {
			sets[listener.Port] = lb.BackendSets[listener.BackendSet]
		}
		if err := service.verifyPorts(func(port, nodePort int) error {
			return cmp.Or(verifyMembers(sets[port].Backends, backendTarget, service.backends, nodePort),
				verifyRule(frontRules.Ingress, "0.0.0.0/0", port), verifyPath(nodePort), verifyPath(sets[port].HealthChecker.Port))
		}); err != nil {
			return err
		}
	}
	if len(state.Balancers) != len(services) {
		return fmt.Errorf("%d Services have %d load balancers", len(services), len(state.Balancers))
	}
	return nil
}

func backendTarget(b oci.Backend) netip.AddrPort {
	if b.Backup || b.Drain || b.Offline {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(b.Address, uint16(b.Port))
}

func verifyRule(rules []oci.SecurityRule, peer string, port int) error {
	const tcp = "6"
	if !slices.ContainsFunc(rules, func(r oci.SecurityRule) bool {
		return r.Protocol == tcp && r.Peer() == peer && r.Ports() != nil && r.Ports().Min <= port && port <= r.Ports().Max
	}) {
		return fmt.Errorf("no security rule has %s and port %d", peer, port)
	}
	return nil
}

func (oracle) refreshes(call calls.Call) bool {
	return slices.Contains([]string{"ListInstances", "GetInstance", "ListVnicAttachments", "GetVnic", "ListPrivateIps", "ListPublicIps"}, call.Operation)
}

// pollInterval is that of Oracle's controller, which is not run on an instant cloud.
func (oracle) pollInterval(cloud timings) time.Duration {
	if cloud.provision == 0 {
		return 0
	}
	return 5 * time.Second
}
