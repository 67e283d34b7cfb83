package diff

import (
	"cmp"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// The writes of a transfer.
type (
	// MoveMark gives an object its new owner's mark.
	MoveMark struct {
		write
		state.Move
	}
	// MoveTags overwrites the mark in the tags of a load balancer or listener. Retry is as for [TagBalancer].
	MoveTags struct {
		write
		Kind  state.Kind
		ID    string
		Tags  []model.Tag
		Retry bool
	}
)

// Moves plans the marks that a transfer has yet to write. These changes precede all others.
// names has the objects' new names by id.
func Moves(have *state.Observed, names map[string]string) (changes []Change) {
	for _, m := range have.Moves {
		step := cloud.Step{
			Verb: cloud.Update, Resource: string(m.Kind) + " " + m.Label, Reason: m.Reason,
			MovesMark: true, Barrier: m.First, ID: cloud.StepID("move " + m.ID),
		}
		if m.From.UID != m.To.UID {
			step.Changes.Compare("owner", m.From.UID, m.To.UID)
		} else if !m.From.InCluster(m.To.Cluster) {
			note(&step.Changes, "cluster", m.To.Cluster)
		}
		if name := names[m.ID]; name != "" && (m.Decides || !m.First) {
			m.Name = name
			note(&step.Changes, "name", name)
		}
		changes = append(changes, Change{step, MoveMark{Move: m}})
	}
	return changes
}

// MovedTags corrects tags that name a former owner, which would count again if a person cleared the description.
func MovedTags(have *state.Observed, owner cloud.Owner) (changes []Change) {
	lb, want := have.Balancer(), mark.Tags(owner)
	if lb == nil || have.TagsRefused {
		return nil
	}
	correct := func(kind state.Kind, id, label string, m mark.Mark, has []model.Tag) {
		differs := slices.ContainsFunc(has, func(tag model.Tag) bool {
			return tag.Value != cmp.Or(model.Find(want, func(w model.Tag) bool { return w.Key == tag.Key }), &tag).Value
		})
		if !differs || !m.Of(owner) {
			return
		}
		step := cloud.Step{
			Verb: cloud.Update, Resource: "tags of " + string(kind) + " " + label, Needs: []cloud.StepID{cloud.StepID("move " + id)},
			MovesMark: !have.TagsWereRefused, Backends: have.TagsWereRefused,
		}
		changes = append(changes, Change{step, MoveTags{Kind: kind, ID: id, Tags: want, Retry: have.TagsWereRefused}})
	}
	correct(state.KindBalancer, lb.ID, lb.ID, mark.OnBalancer(lb.Balancer), lb.Tags)
	for _, l := range lb.OwnListeners {
		correct(state.KindListener, l.ID, l.Label(), mark.OnListener(l), l.Tags)
	}
	return changes
}

// Consent plans the note to= alone, for a Service whose deletion waits for a transfer.
func Consent(have *state.Observed, to string) []Change {
	d := &differ{have: have, want: &state.Desired{Descriptions: have.WithConsent(to)}}
	d.describe()
	return d.changes
}
