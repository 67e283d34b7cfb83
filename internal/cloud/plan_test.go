package cloud

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAFailureStopsOnlyWhatDependsOnIt(t *testing.T) {
	// Each word is a step: its lane, a colon, its name, and "!" if it fails.
	for steps, want := range map[string]string{
		":lb a:1 b:2 :prune":        "lb 1 2 prune",
		":lb! a:1 :prune":           "lb!",
		":lb a:1! a:2 b:3 :prune":   "lb 1! 3",
		"a:1! b:2 :barrier b:later": "1! 2",
	} {
		var plan Plan
		var ran []string
		for word := range strings.FieldsSeq(steps) {
			lane, name, _ := strings.Cut(word, ":")
			plan.Steps = append(plan.Steps, Step{Lane: lane, Resource: name, Apply: func(context.Context) error {
				if ran = append(ran, name); strings.HasSuffix(name, "!") {
					return errors.New("refused")
				}
				return nil
			}})
		}
		done, err := plan.Apply(t.Context())
		require.Equal(t, want, strings.Join(ran, " "), steps)
		require.Len(t, done, len(ran)-strings.Count(want, "!"))
		require.Equal(t, strings.Contains(steps, "!"), err != nil)
	}
}

func TestAWaitHidesNoFailure(t *testing.T) {
	refused := errors.New("refused")
	step := func(lane string, err error) Step {
		return Step{Lane: lane, Apply: func(context.Context) error { return err }}
	}
	waits := step("a", &Pending{What: "the cloud"})
	done, err := (&Plan{Steps: []Step{waits, step("a", refused), step("b", nil)}}).Apply(t.Context())
	require.Len(t, done, 1)
	require.ErrorAs(t, err, new(*Pending))

	_, err = (&Plan{Steps: []Step{waits, step("b", refused)}}).Apply(t.Context())
	require.ErrorIs(t, err, refused)
	require.NotErrorAs(t, err, new(*Pending))
}

func TestNoStepStartsAfterTheContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stop := Step{Lane: "a", Apply: func(context.Context) error { cancel(); return nil }}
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
