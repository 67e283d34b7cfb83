package rig

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/poll"
)

// Second returns a further cluster on the same cloud, with a controller of its own. The named Nodes move there.
// With this cluster's id it is a clone. Its Services are deleted when the test ends.
func (r *Cluster) Second(id string, nodes ...string) *Cluster {
	second := &Cluster{
		T: r.T, Simulator: r.Simulator, ClusterID: id, ClusterName: "second", Defaults: r.Defaults, Secrets: r.Secrets, ConfigMaps: r.ConfigMaps,
		OwnPrograms: r.OwnPrograms, Reconcile: r.Reconcile, connect: r.connect, running: r.running,
	}
	for _, name := range nodes {
		second.Nodes = append(second.Nodes, *r.Node(name))
	}
	r.Nodes = slices.DeleteFunc(r.Nodes, func(n cloud.Node) bool { return slices.Contains(nodes, n.Name) })
	second.Restart()
	r.beside = append(r.beside, second)
	return second
}

// Copy creates the Service in that cluster as a backup tool would: with a new UID and new node ports, and perhaps its status.
func (s *Service) Copy(to *Cluster, withStatus bool) *Service {
	c, from := to.Service(s.Name), s.DeepCopy()
	c.Namespace, c.Annotations, c.Spec, c.Endpoints = from.Namespace, from.Annotations, from.Spec, slices.Clone(s.Endpoints)
	if to != s.rig {
		const apart = 50
		c.nodePort += apart
	}
	for i, port := range c.Spec.Ports {
		if port.NodePort != 0 {
			c.nodePort++
			c.Spec.Ports[i].NodePort = c.nodePort
		}
	}
	if c.Spec.HealthCheckNodePort != 0 {
		c.nodePort++
		c.Spec.HealthCheckNodePort = c.nodePort
	}
	if withStatus {
		c.Status, c.placement, c.LastSeen = from.Status, s.placement, s.LastSeen
	}
	return c
}

// Vanish takes the Service out of Kubernetes without a release, as the loss of its cluster does.
func (s *Service) Vanish() { s.released, s.vanished = true, true }

// Adopt does what `hawser adopt` does, in a process of its own. It returns the first plan, which the command shows.
func (s *Service) Adopt(adoption cloud.Adoption) (shown *cloud.Plan) {
	s.rig.T.Helper()
	balancers, _ := s.rig.connect()
	poll.Until(s.rig.T, "the marks to move", func() error {
		plan, err := s.MoveMarks(context.Background(), balancers, adoption)
		if shown == nil && plan != nil && len(plan.Steps) > 0 {
			shown = plan
		}
		if cloud.IsPending(err) {
			return err
		}
		require.NoError(s.rig.T, err)
		if slices.ContainsFunc(plan.Steps, func(step cloud.Step) bool { return step.MovesMark }) {
			return fmt.Errorf("these steps were planned: %q", Texts(plan.Steps))
		}
		if shown == nil {
			shown = plan
		}
		return nil
	})
	return shown
}

// MoveMarks is one round of `hawser adopt`. It returns the plan of which it has applied the steps that move a mark.
func (s *Service) MoveMarks(ctx context.Context, balancers cloud.Balancers, adoption cloud.Adoption) (*cloud.Plan, error) {
	ctx, snapshot := klog.NewContext(ctx, klog.Logger{}), s.Snapshot()
	snapshot.Adopt, snapshot.Preview, snapshot.NotBefore = &adoption, true, time.Now()
	plan, err := balancers.Plan(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	marks := cloud.Plan{Steps: slices.DeleteFunc(slices.Clone(plan.Steps), func(step cloud.Step) bool { return !step.MovesMark })}
	if _, err := marks.Apply(ctx); err != nil || plan.Waiting == nil {
		return plan, err
	}
	return plan, plan.Waiting
}

// awaitsPerson reports whether a plan only watches for a consent or an adoption.
func awaitsPerson(plan *cloud.Plan) bool {
	return slices.ContainsFunc(plan.Problems, func(p cloud.Problem) bool {
		return p.Reason == cloud.ReasonPredecessor || p.Reason == cloud.ReasonTransferred
	})
}
