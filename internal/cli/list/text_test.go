package list

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
)

func TestTextFromTheCloudStaysInItsCell(t *testing.T) {
	report := Report{ClusterID: "prod", Unused: []Unused{
		{State: Kept, Namespace: "shop", Name: "a\tb\nc\x1b[2J", Frontend: cloud.Frontend{Kind: "EIP", ID: "1", Bandwidth: cloud.Bandwidth{Max: 300, Shared: true}}},
	}}
	var text strings.Builder
	require.NoError(t, report.WriteText(&text))
	require.Equal(t, `These serve no Service, and are still billed:
NAMESPACE  NAME          STATE  ADDRESS  KIND  CLASS  SIZE  ZONES  MBIT/S        ID
shop       a b c\x1b[2J  kept   -        EIP   -      -     -      300 (shared)  1

Cluster id: prod. Services: 0. Billed, and serving no Service: 1.
`, text.String())
}
