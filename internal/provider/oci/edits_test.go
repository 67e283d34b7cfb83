package oci_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

const managedTags = "hawser.io/freeform-tags"

func TestTagsFollowTheAnnotationAndOthersStay(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		requireTags := func(want map[string]string) {
			t.Helper()
			s.Converge()
			want["hawser-v1"] = s.Snapshot().Owner.Mark()
			require.EqualValues(t, want, r.Balancer(s).Tags)
		}
		byHand := func(tags string) {
			edit(r, r.Balancer(s), http.MethodPut, "", `{"freeformTags":{%s}}`, tags)
			r.Restart()
		}
		s.Annotate(managedTags, `{"team":"shop","stage":"test"}`)
		requireTags(map[string]string{"team": "shop", "stage": "test"})
		byHand(`"team":"shop","stage":"test","audit":"hand"`)
		s.Annotate(managedTags, `{"team":"web","flag":""}`)
		requireTags(map[string]string{"team": "web", "flag": "", "audit": "hand"})
		byHand(`"team":"web","flag":"","audit":"hand","stage":"hand"`)
		s.Unannotate(managedTags)
		requireTags(map[string]string{"audit": "hand", "stage": "hand"})

		s.Annotate(managedTags, `{"a":"","b":"","c":"","d":"","e":"","f":"","g":"","h":""}`)
		require.Contains(t, rig.Messages(s.Settle()), "takes 10 tags, and has 3 others")
		require.Contains(t, rig.Messages(s.Annotate(managedTags, `{"hawser-v1":"mine"}`).Settle()), "begins like Hawser's own")
		require.Contains(t, rig.Messages(s.Annotate(managedTags, `{"a.b":"c"}`).Settle()), `would refuse the tag "a.b"`)
		require.Len(t, r.Balancer(s).Tags, 3)
	})
}

func TestTheStepsThatChangeTheBillAreMarked(t *testing.T) {
	billed := func(s *rig.Service) (verbs []cloud.Verb) {
		for _, step := range s.Plan().Steps {
			if step.Billed {
				verbs = append(verbs, step.Verb)
			}
		}
		return verbs
	}
	r := rig.NewOCI(t)
	free := r.Service("free", oracle+"load-balancer-type", "nlb")
	free.Unsettled = true
	require.Empty(t, billed(free))
	s := r.Service("web", lb+"shape", "flexible", lb+"shape-flex-min", "100", lb+"shape-flex-max", "400")
	require.Equal(t, []cloud.Verb{cloud.Create}, billed(s))
	s.Converge()
	require.Equal(t, []cloud.Verb{cloud.Update}, billed(s.Annotate(lb+"shape-flex-min", "10", lb+"shape-flex-max", "50", managedTags, `{"a":"b"}`)))
	s.Converge()
	require.Equal(t, sim.Bandwidth{Min: 10, Max: 50}, r.Balancer(s).Bandwidth)
	s.MarkDeleted()
	require.Equal(t, []cloud.Verb{cloud.Delete}, billed(s))
	s.Settle()
}
