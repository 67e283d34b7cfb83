// Package compat tests the move from an incumbent to Hawser and back. The incumbents are
// kubernetes-sigs/cloud-provider-huaweicloud and oracle/oci-cloud-controller-manager.
package compat

import (
	"os"
	"testing"

	"hawser.io/hawser/test/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// peer is an incumbent whose binary HAWSER_PEER may name.
type peer string

const (
	huaweis peer = "Huawei's controller"
	oracles peer = "Oracle's controller"
)

func (p peer) binary() string { return harness.Peer(p == oracles) }

// withPeer runs a test that needs an incumbent. It does so in a copy of this program that has no network but loopback.
func withPeer(t *testing.T, p peer, test func()) {
	t.Helper()
	if p.binary() == "" {
		t.Skip("HAWSER_PEER does not name the binary of", p)
	}
	if harness.Isolate(t, t.Output()) {
		test()
	}
}
