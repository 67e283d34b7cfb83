package sandbox

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnInClusterControllerIsRefusedBesideAnyInterfaceButLoopback(t *testing.T) {
	loopback := net.Interface{Name: "lo", Flags: net.FlagLoopback | net.FlagUp}
	require.NoError(t, checkIsolation([]net.Interface{loopback}))
	for _, flags := range []net.Flags{0, net.FlagUp} {
		require.ErrorContains(t, checkIsolation([]net.Interface{loopback, {Name: "eth0", Flags: flags}}), "through the interface eth0")
	}
}
