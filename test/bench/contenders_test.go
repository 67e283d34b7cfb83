package bench

import (
	"os"

	"hawser.io/hawser/internal/sandbox"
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
	return contender{"hawser", sandbox.ControllerOptions{Binary: harness.Binary, Args: args}}
}

func availableContenders() []contender {
	peer := os.Getenv("HAWSER_PEER")
	if peer == "" {
		return []contender{hawser()}
	}
	return []contender{
		hawser(),
		{"peer", sandbox.ControllerOptions{Binary: peer, Foreign: true}},
		{tunedPeer, sandbox.ControllerOptions{Binary: peer, Foreign: true, Args: []string{
			"--concurrent-service-syncs=10", "--concurrent-node-syncs=10", "--node-status-update-frequency=5m",
		}}},
	}
}
