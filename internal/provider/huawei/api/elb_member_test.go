package api

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/provider/huawei/model"
)

func TestOnlyABatchUpdateSucceedsWithoutAnOutcome(t *testing.T) {
	for batch, want := range map[Batch]string{BatchUpdate: "successful", BatchAdd: "", BatchDelete: ""} {
		c, _ := scripted(t, `{"members":[{"id":"m1","weight":0}]}`)
		results, err := c.BatchMembers(t.Context(), batch, "p1", []model.MemberFields{{ID: "m1"}})
		require.NoError(t, err)
		require.Equal(t, []BatchResult{{Member: model.Member{ID: "m1"}, Result: want}}, results)
	}
}
