package cloud

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAFailureStopsOnlyWhatDependsOnIt(t *testing.T) {
	barrier := func(id StepID) Step { return Step{ID: id, Barrier: true} }
	step := func(id StepID, needs ...StepID) Step { return Step{ID: id, Needs: needs} }
	for name, c := range map[string]struct {
		steps []Step
		fails StepID
		want  []StepID
	}{
		"no failure":            {[]Step{barrier("lb"), step("a"), step("b"), barrier("prune")}, "", []StepID{"lb", "a", "b", "prune"}},
		"a barrier fails":       {[]Step{barrier("lb"), step("a"), barrier("prune")}, "lb", []StepID{"lb"}},
		"a needed step fails":   {[]Step{step("a"), step("b", "a"), step("c"), barrier("prune")}, "a", []StepID{"a", "c"}},
		"a need is skipped":     {[]Step{step("a"), step("b", "a"), step("c", "b")}, "a", []StepID{"a"}},
		"a barrier is skipped":  {[]Step{step("a"), step("b"), barrier("prune"), step("c")}, "a", []StepID{"a", "b"}},
		"a need is not planned": {[]Step{step("a"), step("b", "absent")}, "a", []StepID{"a", "b"}},
	} {
		var ran []StepID
		for i, s := range c.steps {
			c.steps[i].Apply = func(context.Context) error {
				ran = append(ran, s.ID)
				if s.ID == c.fails {
					return errors.New("refused")
				}
				return nil
			}
		}
		done, err := (&Plan{Steps: c.steps}).Apply(t.Context())
		require.Equal(t, c.want, ran, name)
		require.Len(t, done, len(slices.DeleteFunc(ran, func(id StepID) bool { return id == c.fails })), name)
		require.Equal(t, c.fails != "", err != nil, name)
	}
}

func TestAWaitHidesNoFailure(t *testing.T) {
	refused := errors.New("refused")
	step := func(err error, needs ...StepID) Step {
		return Step{Needs: needs, Apply: func(context.Context) error { return err }}
	}
	waits := step(&Pending{What: "the cloud"})
	waits.ID = "waits"
	done, err := (&Plan{Steps: []Step{waits, step(refused, "waits"), step(nil)}}).Apply(t.Context())
	require.Len(t, done, 1)
	require.ErrorAs(t, err, new(*Pending))

	_, err = (&Plan{Steps: []Step{waits, step(refused)}}).Apply(t.Context())
	require.ErrorIs(t, err, refused)
	require.NotErrorAs(t, err, new(*Pending))
}

func TestNoStepStartsAfterTheContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stop := Step{Apply: func(context.Context) error { cancel(); return nil }}
	done, err := (&Plan{Steps: []Step{stop, stop}}).Apply(ctx)
	require.ErrorIs(t, err, context.Canceled)
	require.Len(t, done, 1)
}

func TestExclusions(t *testing.T) {
	labelled := func(value string) corev1.Node {
		return corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelNodeExcludeBalancers: value}}}
	}
	for name, c := range map[string]struct {
		node corev1.Node
		want Exclusion
	}{
		"label":       {labelled(""), ExcludedByLabel},
		"label true":  {labelled("true"), ExcludedByLabel},
		"label false": {labelled("false"), ""},
		"cordoned":    {corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}, ""},
		"deleting":    {corev1.Node{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}}, ExcludedDeleting},
		"autoscaler":  {corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}}}}, ExcludedScaledDown},
	} {
		require.Equal(t, c.want, NodeOf(&c.node).Excluded, name)
	}
}
