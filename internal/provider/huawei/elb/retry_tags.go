package elb

import (
	"context"

	"hawser.io/hawser/internal/cloud"
)

// addTagStep plans the tagging of the load balancer. Asking again after a refusal changes nothing that
// the Service relies on, so it leaves the Service ready, and is not reported as done if it is refused again.
func (p *planner) addTagStep(step cloud.Step, apply func(context.Context) error) {
	if p.site == nil || !p.cloud.noTags.Expired() {
		p.add(step, apply)
		return
	}
	step.Backends = true
	p.add(step, func(ctx context.Context) error {
		err := apply(ctx)
		if err == nil && p.cloud.noTags.Recent() {
			return &cloud.Pending{What: "the cloud to allow tags"}
		}
		return err
	})
}
