package observe

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/provider/huawei/model"
)

func TestAListingReplacesTheCachedMembers(t *testing.T) {
	a, b, c := model.Member{ID: "a"}, model.Member{ID: "b"}, model.Member{ID: "c"}
	failing := model.Member{ID: "b", ByListener: [1]model.MemberHealth{{Health: "OFFLINE"}}}
	for name, test := range map[string]struct {
		refs         []string
		listed, want []model.Member
		removed      string
	}{
		"no change":                 {refs: []string{"a", "b"}, listed: []model.Member{b, a}, want: []model.Member{a, b}},
		"a changed member":          {refs: []string{"a", "b"}, listed: []model.Member{a, failing}, want: []model.Member{a, failing}},
		"a member that comes twice": {refs: []string{"a", "b"}, listed: []model.Member{a, b, failing}, want: []model.Member{a, failing}},
		"a new member":              {refs: []string{"a", "b", "c"}, listed: []model.Member{a, b, c}, want: []model.Member{a, b, c}},
		"another order":             {refs: []string{"b", "a"}, listed: []model.Member{a, b}, want: []model.Member{b, a}},
		"one that the pool lacks":   {refs: []string{"a"}, listed: []model.Member{a}, want: []model.Member{a}},
		"one that is not listed":    {refs: []string{"a", "b"}, listed: []model.Member{b}, want: []model.Member{b}},
		"one that was removed":      {refs: []string{"a", "b"}, listed: []model.Member{a, b}, removed: "a", want: []model.Member{b}},
	} {
		t.Run(name, func(t *testing.T) {
			pool := listedPool{cached: []model.Member{a, b}, unchanged: make([]bool, len(test.refs))}
			for _, id := range test.refs {
				pool.refs = append(pool.refs, model.Ref{ID: id})
			}
			for _, m := range test.listed {
				pool.put(slices.Index(test.refs, m.ID), m)
			}
			got := pool.members(func(m model.Member) bool { return m.ID == test.removed })
			require.Equal(t, test.want, got)
			require.Equal(t, []model.Member{a, b}, pool.cached, "plans may be reading these")
			require.Equal(t, name == "no change", &got[0] == &pool.cached[0], "shares the cache's memory")
		})
	}
}
