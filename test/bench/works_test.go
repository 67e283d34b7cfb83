package bench

import (
	"slices"
	"time"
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
	run         func(*testEnv) result
	// floor is nil for a work whose duration is not measured against the cloud's.
	floor floor
}

// floor is the least time that the cloud allows.
type floor func(timings) time.Duration

func (w work) String() string { return w.name }

// series is works that run one after another in the same sandbox.
type series struct {
	setting
	works []work
	// compared is set if the incumbent does it too.
	compared bool
}

func scaleUp(least floor) work { return work{"a", "200 new Nodes", newNodes, least} }

func serviceWorks(creation, addition floor) []work {
	return []work{
		{"c", "20 Services on 10 nodes", servicesAtOnce, creation},
		{"d", "One node added under those", oneMoreNode, addition},
		{"e", "Restart, next 30 s", restart, nil},
	}
}

func (s suite) works() (works []work) {
	for _, one := range s.series {
		works = append(works, one.works...)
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

func chainOf(calls time.Duration) floor {
	return func(cloud timings) time.Duration { return calls * cloud.latency }
}

// atLimit is the least time in which the limit lets that many calls pass.
func atLimit(calls int) time.Duration { return atRate(calls, callLimit) }

func newNodes(s *testEnv) result {
	servers := s.addServers(200)
	return s.measure(func() { s.register(servers) })
}

func oneService(s *testEnv) result {
	return s.measure(func() { s.expose(serviceNames(1)) })
}

func servicesAtOnce(s *testEnv) result {
	return s.measure(func() { s.expose(serviceNames(manyServices)) })
}

func servicesUnderLimit(s *testEnv) result {
	s.Simulator.SetRateLimit(callLimit)
	r := servicesAtOnce(s)
	r.limited = true
	return r
}

func oneMoreNode(s *testEnv) result {
	servers := s.addServers(1)
	return s.measure(func() {
		s.register(servers)
		s.addPods(servers)
	})
}

func restart(s *testEnv) result {
	s.stop()
	return s.measure(func() {
		window := time.After(restartWindow)
		s.start()
		<-window
	})
}

// endpointChanges adds 50 endpoints and removes them again, one at a time. The Services take turns, because
// Kubernetes holds back a change that closely follows another to the same EndpointSlice.
func endpointChanges(s *testEnv) result {
	services := serviceNames(10)
	for _, service := range services {
		s.setEndpoint(service, s.servers[0], true)
	}
	s.expose(services, selectByOwnLabel)
	s.await("the load balancers", s.verify)
	s.settle()
	var delays []time.Duration
	r := s.measure(func() {
		for _, in := range []bool{true, false} {
			for _, server := range s.servers[1:] {
				for _, service := range services {
					s.setEndpoint(service, server, in)
					changed := s.await("the endpoints", func() error { return s.verifyEndpoints(service) })
					delays = append(delays, s.await("the members", s.verify).Sub(changed))
				}
			}
		}
	})
	r.delays, r.took = delays, percentile(delays, 99)
	return r
}
