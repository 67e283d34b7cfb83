package orphans_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/controller/orphans"
	"hawser.io/hawser/test/rig"
)

func TestCleaningUpAfterAnOldClusterIDSparesTheLiveLoadBalancer(t *testing.T) {
	changeID := func(t *testing.T, a *account, web *rig.Service) {
		web.Converge()
		address, old := web.Address(), a.ClusterID
		a.ClusterID = "prod"
		a.Restart()
		web.Converge()
		require.Equal(t, address, web.Address())

		a.clean(func(d *orphans.Destroyed) { d.ClusterID = old })
		require.Empty(t, a.Writes())
		web.Delete()
		require.Empty(t, a.Simulator.Leftovers())
	}
	onBothProfiles(t, func(t *testing.T, a huaweiAccount) {
		a.addCertificate("shop")
		web := a.Service("web", newEIP, rig.PublicIP, "hawser.io/tls-secret", "shop")
		web.Spec.LoadBalancerSourceRanges = []string{"198.51.100.0/24"}
		changeID(t, a.account, web)
	})
	t.Run("oci", func(t *testing.T) {
		onOCI(t, func(t *testing.T, a *account, _ *rig.OCI) { changeID(t, a, a.Service("web")) })
	})
}
