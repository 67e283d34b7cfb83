package bench

import (
	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/test/e2e/harness"
)

// contender is a program and its flags, which follow those of the incumbent's manifest.
type contender struct {
	name string
	sandbox.ControllerOptions
}

func (c contender) String() string { return c.name }

// tunedPeer is the contender that the others are compared with.
const tunedPeer = "tuned"

func hawser(args ...string) contender {
	if *profileDir != "" {
		args = append(args, "--profiling")
	}
	return contender{"hawser", sandbox.ControllerOptions{Binary: harness.Binary, Args: args}}
}

func (s suite) contenders() []contender {
	if s.peer == "" {
		return []contender{hawser()}
	}
	tuned := s.tuning
	tuned.Binary, tuned.InCluster = s.peer, true
	return []contender{hawser(), {"peer", sandbox.ControllerOptions{Binary: s.peer, InCluster: true}}, {tunedPeer, tuned}}
}
