package securitygroup

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validation"

	"hawser.io/hawser/test/fakecluster"
)

func TestAFullRecordKeepsWhatHawserAttached(t *testing.T) {
	const attached, found = 4000, 3000
	client := fakecluster.New(t)
	r, err := readRecord(t.Context(), client)
	require.NoError(t, err)
	for i := range attached + found {
		r.entries[attachment{"group", fmt.Sprintf("%036d", i)}] = entry{node: fmt.Sprintf("worker-pool-%08d", i), ours: i < attached}
	}
	require.NoError(t, r.save(t.Context()))

	r, err = readRecord(t.Context(), client)
	require.NoError(t, err)
	require.NoError(t, validation.ValidateAnnotationsSize(r.lease.Annotations))
	require.Len(t, r.entries, attached)
	for _, e := range r.entries {
		require.True(t, e.ours)
	}
}
