package routes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// apply removes pairs, edits routes, and then adds pairs, so that no pair exists without the route that records it.
func (r *Routes) apply(ctx context.Context, d *diff) (failed map[string]error, cleanup error) {
	failed = map[string]error{}
	unremoved := forEach(d.removePairs, func(port string) error {
		return r.ports.removePair(cloud.WithReason(ctx, "no pod route leads to the server any more"), port)
	})
	refused := forEach(slices.Collect(maps.Keys(d.edits)), func(id string) failures {
		edits := slices.DeleteFunc(slices.Clone(d.edits[id]), func(e edit) bool { return unremoved[recordedPort(e.from)] != nil })
		return r.tables.edit(cloud.WithReason(ctx, "the routes differ from the Nodes' pod CIDRs"), id, edits)
	})

	routed := sets.New[string]()
	for _, t := range d.tables {
		for _, e := range d.edits[t.id] {
			err := errors.Join(unremoved[recordedPort(e.from)], refused[t.id][e.destination])
			switch {
			case err == nil:
				routed.Insert(e.node)
			case e.node != "":
				failed[e.node] = errors.Join(failed[e.node], fmt.Errorf("route table %s: %w", t.id, err))
			case cleanup == nil:
				cleanup = fmt.Errorf("deleting the route to %s from route table %s: %w", e.destination, t.id, err)
			}
		}
	}

	var ports []string
	for port, pair := range d.addPairs {
		if pair.routed || routed.Has(pair.node) {
			ports = append(ports, port)
		}
	}
	added := forEach(ports, func(port string) error {
		return r.ports.addPair(cloud.WithReason(ctx, "a pod route leads to the server"), port)
	})
	for port, err := range added {
		if err != nil {
			node := d.addPairs[port].node
			failed[node] = errors.Join(failed[node], err)
		}
	}
	return failed, cleanup
}

func (d *diff) steps() (steps []cloud.Step) {
	const pairOnPort = "address pair 1.1.1.1/0 on port "
	for _, port := range d.removePairs {
		steps = append(steps, cloud.Step{
			Verb: cloud.Remove, Resource: pairOnPort + port, Disruptive: true,
			Reason: "Hawser added it, and no route leads to the server any more",
		})
	}
	for _, t := range d.tables {
		for _, e := range d.edits[t.id] {
			steps = append(steps, e.step(t.id))
		}
	}
	for _, port := range slices.Sorted(maps.Keys(d.addPairs)) {
		steps = append(steps, cloud.Step{
			Verb: cloud.Add, Resource: pairOnPort + port,
			Reason: "the source/destination check would drop the pod traffic of Node " + d.addPairs[port].node,
		})
	}
	return steps
}

func (e edit) step(tableID string) cloud.Step {
	step := cloud.Step{Verb: cloud.Update, Resource: fmt.Sprintf("route %s in route table %s", e.destination, tableID), Reason: "for Node " + e.node}
	step.Changes = cloud.Changes{{Field: "next hop", From: e.from.NextHop, To: e.to.NextHop}}
	switch {
	case e.to == api.Route{}:
		step.Verb = cloud.Delete
		step.Reason = "no Node on that server has this pod CIDR"
		step.Disruptive = true
	case e.from == api.Route{}:
		step.Verb = cloud.Create
	case e.from.NextHop == e.to.NextHop:
		step.Changes = cloud.Changes{{Field: "description", From: e.from.Description, To: e.to.Description}}
	}
	return step
}
