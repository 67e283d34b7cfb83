package plan

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/process/parallel"
)

// Each returns what plan gives for each Service, in their order.
// Those with an address are planned side by side. The others follow in turn, so that every run gives the last of a quota to the same one.
func Each[R any](ctx context.Context, services []*corev1.Service, plan func(*corev1.Service) R) ([]R, error) {
	isNew := func(s *corev1.Service) bool { return len(s.Status.LoadBalancer.Ingress) == 0 }
	ofExisting, err := parallel.Map(ctx, slices.DeleteFunc(slices.Clone(services), isNew), func(s *corev1.Service) (R, error) { return plan(s), nil })
	if err != nil {
		return nil, err
	}
	results := make([]R, len(services))
	for i, s := range services {
		if isNew(s) {
			results[i] = plan(s)
		} else {
			results[i], ofExisting = ofExisting[0], ofExisting[1:]
		}
	}
	return results, ctx.Err()
}
