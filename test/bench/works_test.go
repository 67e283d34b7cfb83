package bench

import (
	"slices"
	"time"

	sim "hawser.io/hawser/internal/sandbox/huawei"
)

const (
	manyServices = 20
	// callLimit is the cloud's limit in the work c-limited, in calls a second. A second's worth may come at once.
	callLimit     = 20
	restartWindow = 30 * time.Second
)

// work is one thing to measure.
type work struct {
	name, title string
	run         func(*stage) result
	// floor is the least time that the cloud allows. It is nil for a work that is not a race.
	floor func(timings) time.Duration
}

func (w work) String() string { return w.name }

// series is works that follow one another on one stage.
type series struct {
	setting
	works []work
	// compared is set if the incumbent does it too.
	compared bool
}

var (
	fiftyNodes = setting{nodes: 50}
	tenNodes   = setting{nodes: 10}
)

var allSeries = []series{
	{setting{nodes: 1}, []work{{"a", "200 new Nodes", newNodes, chainOf(1)}}, true},
	{fiftyNodes, []work{{"b", "One Service on 50 nodes", oneService, creationFloor}}, true},
	// The incumbent finds only the first page of servers where ECS ignores its filter, as this profile does.
	{setting{profile: sim.OTC, nodes: fiftyNodes.nodes}, []work{{"b-otc", "The same on OTC", oneService, creationFloor}}, false},
	{tenNodes, []work{
		{"c", "20 Services on 10 nodes", servicesAtOnce, creationFloor},
		{"d", "One node added under those", oneMoreNode, chainOf(2)},
		{"e", "Restart, next 30 s", restart, nil},
	}, true},
	{tenNodes, []work{{"c-limited", "c at 20 calls a second", servicesUnderLimit, limitedFloor}}, false},
	{setting{nodes: 6}, []work{{"endpoints", "Endpoint to members, p99", endpointChanges, chainOf(1)}}, false},
}

func allWorks() (works []work) {
	for _, s := range allSeries {
		works = append(works, s.works...)
	}
	return works
}

// through cuts the series after the last chosen work. Those before it stay, since it builds on them.
func (s series) through(chosen []work) series {
	for len(s.works) > 0 && !slices.ContainsFunc(chosen, func(w work) bool { return w.name == s.works[len(s.works)-1].name }) {
		s.works = s.works[:len(s.works)-1]
	}
	return s
}

func chainOf(calls time.Duration) func(timings) time.Duration {
	return func(cloud timings) time.Duration { return calls * cloud.latency }
}

// creationFloor is this chain: create the load balancer, see it active, create a pool, and then create
// the pool's listener, health check and members side by side.
func creationFloor(cloud timings) time.Duration { return cloud.provision + 4*cloud.latency }

// limitedFloor is the first load balancer's creation, and then the four writes of every port at the limit.
func limitedFloor(cloud timings) time.Duration {
	return max(creationFloor(cloud), cloud.latency+cloud.provision+atLimit(manyServices*len(ports)*4))
}

// atLimit is the least time in which the limit lets that many calls pass.
func atLimit(calls int) time.Duration {
	return time.Duration(max(0, calls-callLimit)) * time.Second / callLimit
}

func newNodes(s *stage) result {
	servers := s.addServers(200)
	return s.measure(func() { s.register(servers) })
}

func oneService(s *stage) result {
	return s.measure(func() { s.expose(serviceNames(1)) })
}

func servicesAtOnce(s *stage) result {
	return s.measure(func() { s.expose(serviceNames(manyServices)) })
}

func servicesUnderLimit(s *stage) result {
	s.Cloud.SetRateLimit(callLimit)
	r := servicesAtOnce(s)
	r.limited = true
	return r
}

func oneMoreNode(s *stage) result {
	servers := s.addServers(1)
	return s.measure(func() {
		s.register(servers)
		s.addPods(servers)
	})
}

func restart(s *stage) result {
	s.stop()
	return s.measure(func() {
		window := time.After(restartWindow)
		s.start()
		<-window
	})
}

// endpointChanges adds 50 endpoints and removes them again, one at a time. The Services take turns, because
// Kubernetes holds back a change that closely follows another to the same EndpointSlice.
func endpointChanges(s *stage) result {
	services := serviceNames(10)
	for _, service := range services {
		s.enrol(service, s.servers[0], true)
	}
	s.expose(services, enrolledOnly)
	s.await("the load balancers", s.verify)
	s.settle()
	var delays []time.Duration
	r := s.measure(func() {
		for _, in := range []bool{true, false} {
			for _, server := range s.servers[1:] {
				for _, service := range services {
					s.enrol(service, server, in)
					changed := s.await("the endpoints", func() error { return s.verifyEndpoints(service) })
					delays = append(delays, s.await("the members", s.verify).Sub(changed))
				}
			}
		}
	})
	r.delays, r.took = delays, percentile(delays, 99)
	return r
}
