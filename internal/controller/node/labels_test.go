package node

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
)

func TestAnyTwoEditsOfTheManagedLabelAreNoticed(t *testing.T) {
	edits := func(word string) (edited []string) {
		for i := range len(word) {
			edited = append(edited, word[:i]+word[i+1:], word[:i]+"x"+word[i+1:], word[:i]+"x"+word[i:])
		}
		return edited
	}
	for _, once := range edits(cloud.ManagedLabel) {
		for _, twice := range edits(once) {
			require.True(t, isNearManagedLabel(twice) && isNearManagedLabel(strings.ToUpper(twice)), twice)
		}
	}
	for _, other := range []string{SpotLabel, PublicIPLabel, "kubernetes.io/arch", "example.com/managed"} {
		require.False(t, isNearManagedLabel(other), other)
	}
}

func TestACloudsNameBecomesAValidLabelValue(t *testing.T) {
	for name, want := range map[string]string{
		"s6.large.2": "s6.large.2", "VM_Standard-E4": "VM_Standard-E4", "(a b:é/c)": "a-b---c", strings.Repeat("a", 62) + ".b": strings.Repeat("a", 62),
	} {
		require.Equal(t, want, labelValue(name))
	}
}
