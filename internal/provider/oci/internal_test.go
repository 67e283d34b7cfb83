package oci_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/test/rig"
)

func TestInternalCountsForANewBalancerAndIsRefusedLater(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, public *rig.Service) {
		public.Converge()
		r.Writes()
		require.Contains(t, rig.Messages(public.Annotate("hawser.io/internal", "true").Settle()), `hawser.io/internal="true": the balancer is public, which cannot change`)
		require.False(t, public.Verdict.Ready)
		require.Empty(t, r.Writes())

		private := r.Service("private")
		private.Annotations = public.Annotations
		for _, address := range private.Converge().Addresses {
			require.True(t, address.IsPrivate(), address)
		}
	})
}
