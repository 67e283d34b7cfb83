package cloud

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMarkOfALaterReleaseIsSomeoneElses(t *testing.T) {
	const uid = "0b0a7c3e-5d0f-4f0a-9d55-2f6f5f3b8a11"
	for _, text := range []string{
		"hawser/v2 cluster=a uid=b service=c/d", "see ops. hawser/v10 anything", "hawser/v1 cluster=a uid=b gateway=c/d.e",
		"hawser/v1 cluster=a uid=b service=c/d hawser/v2 moved",
		"hawser/v1 kind=gateway cluster=a uid=b service=c/d", "hawser/v1-gateway cluster=a", "hawser-v2-" + uid + ".0123456789ab", "hawser-v1-g-" + uid,
	} {
		owner, marked := OwnerOf(text)
		require.True(t, marked && owner.Unknown(), text)
		require.Empty(t, owner.Cluster, "no sweep may take it for its own")
	}
	for _, text := range []string{
		"", "made by hawser", "hawser-prod", "hawser/v1", "hawser/v1 cluster=a uid=0b0a", "hawser/v1 cluster=a uid=b service=c/d, keep it", "hawser-v1-" + uid,
	} {
		_, marked := OwnerOf(text)
		require.False(t, marked, text)
	}
	for key, unknown := range map[string]bool{TagService: false, TagCluster: false, "team": false, "hawser-v2-service": true, "hawser-v1-gateway": true} {
		owner, marked := OwnerOfTagKey(key)
		require.Equal(t, unknown, marked && owner.Unknown(), key)
	}
}
