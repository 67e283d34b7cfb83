package cloud

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// These texts are on users' resources. A release that cannot read them leaks every load balancer.
func TestStoredMarksAreRecognised(t *testing.T) {
	const uid = "0b0a7c3e-5d0f-4f0a-9d55-2f6f5f3b8a11"
	owner := Owner{Cluster: "prod-1", UID: uid, Namespace: "shop", Name: "web"}
	const mark = "hawser/v1 cluster=prod-1 uid=" + uid + " service=shop/web"
	require.Equal(t, mark, owner.Mark())
	const short = "hawser-v1-" + uid + ".6d7d57e99198"
	require.Equal(t, short, owner.ShortMark())
	require.Equal(t, []string{"hawser-v1-service", "hawser-v1-cluster"}, []string{TagService, TagCluster})

	for text, want := range map[string]Owner{mark: owner, "ask ops first. " + mark + " (do not delete)": owner, short: {UID: uid, Digest: "6d7d57e99198"}} {
		got, ok := ParseMark(text)
		require.True(t, ok, text)
		require.Equal(t, want, got, text)
	}
}

func TestOtherTextsAreNoMarks(t *testing.T) {
	for _, text := range []string{
		"", "hawser-v1-", "hawser-v1-two words", "hawser/v2 cluster=a uid=b service=c/d", "nothawser/v1 cluster=a uid=b service=c/d",
		"hawser/v1 cluster=a uid= service=c/d", "Created by the ELB service(shop/web) of the k8s cluster(kubernetes).",
	} {
		_, ok := ParseMark(text)
		require.False(t, ok, text)
	}
}

func TestTheLongestMarksFitTheirFields(t *testing.T) {
	owner := Owner{Cluster: strings.Repeat("c", 43), UID: strings.Repeat("u", 36), Namespace: strings.Repeat("n", 63), Name: strings.Repeat("s", 63)}
	require.NoError(t, CheckClusterID(owner.Cluster))
	require.LessOrEqual(t, len(owner.Mark()), 255)
	require.LessOrEqual(t, len(owner.ShortMark()), 64)
	require.Error(t, CheckClusterID(owner.Cluster+"c"))
	require.Error(t, CheckClusterID("eu/prod"))
}

func FuzzMark(f *testing.F) {
	f.Add("note hawser/v1 cluster=a uid=b service=c/d keep=eip")
	f.Add("hawser-v1-0b0a7c3e.0123456789ab")
	f.Fuzz(func(t *testing.T, text string) {
		owner, ok := ParseMark(text)
		if !ok {
			require.Zero(t, owner)
			return
		}
		require.NoError(t, CheckClusterID(owner.UID), "a UID is never empty, and fits in a tag")
		require.Contains(t, text, owner.UID)
		if owner.Digest == "" {
			require.Contains(t, text, owner.Mark())
			again, _ := ParseMark(owner.Mark())
			require.Equal(t, owner, again)
		}
	})
}
