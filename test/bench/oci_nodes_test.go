package bench

import (
	"fmt"
	"time"
)

const (
	// arrivingNodes come one after another, with a pause of half a work request.
	arrivingNodes   = 6
	arrivalsPerWork = 2
)

// fewServicesOnOCI is the works c and d at a tenth of their size.
func fewServicesOnOCI() series {
	services := tenth.of(manyServices)
	return series{tenInstances, []work{
		{"c" + tenthSuffix, fmt.Sprintf("%d Services on 10 nodes", services), newServices(services), wholeCreationFloor},
		{"d" + tenthSuffix, "One node added under those", oneMoreNode, queuedUpdatesFloor},
	}, true}
}

func newServices(n int) func(*testEnv) result {
	return func(s *testEnv) result { return s.measure(func() { s.expose(serviceNames(n)) }) }
}

func arrivingNodesOnOCI(n size) series {
	services := n.of(manyServices)
	title := fmt.Sprintf("%d nodes added one by one under %d Services", arrivingNodes, services)
	return series{tenInstances, []work{{"arrivals", title, func(s *testEnv) result {
		// The Services have had a change of Nodes before, as they have in a cluster that scales.
		newServices(services)(s)
		oneMoreNode(s)
		return nodesOneByOne(s)
	}, arrivalsFloor}}, true}
}

func nodesOneByOne(s *testEnv) result {
	r := s.measure(func() {
		due := time.Tick(s.provision / arrivalsPerWork)
		for i := range arrivingNodes {
			if i > 0 {
				<-due
			}
			servers := s.addServers(1)
			s.register(servers)
			s.addPods(servers)
		}
	})
	r.remark = fmt.Sprintf("%.1f work requests for each Service", float64(r.writes())/float64(len(s.backends)))
	return r
}

// arrivalsFloor is the wait for the last Node, and then a work request for each port.
func arrivalsFloor(cloud timings) time.Duration {
	return (arrivingNodes-1)*cloud.provision/arrivalsPerWork + queuedUpdatesFloor(cloud)
}
