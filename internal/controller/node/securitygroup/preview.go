package securitygroup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node"
)

// Report is what the controller would do, and what it cannot.
type Report struct {
	Changes  []Change
	Problems []cloud.Problem
}

const lastGroup = "it is the interface's only security group; give the interface another"

func (c Change) isLastGroup() bool { return len(c.groups) == 1 && !c.waits }

func (c Change) resource() string {
	return fmt.Sprintf("security group %s on interface %s of Node %s", c.Group, c.NIC, c.Node)
}

// Steps returns the changes in the form of `hawser plan`.
func (r *Report) Steps() (steps []cloud.Step) {
	for _, c := range r.Changes {
		step := cloud.Step{Verb: cloud.Remove, Resource: c.resource(), Reason: c.Reason, Disruptive: true, Barrier: true}
		if c.Attach {
			step.Verb = cloud.Add
			step.Disruptive = false
		}
		steps = append(steps, step)
	}
	return steps
}

// Preview plans as the controller does, and writes nothing. It returns nil if no group is configured or left to detach.
func Preview(ctx context.Context, o Options, nodes cache.Store) (*Report, error) {
	changes, r, err := o.changes(ctx, node.ToCloud(node.List(nodes)))
	if err != nil || o.GroupID == "" && len(changes) == 0 {
		return nil, err
	}
	report := &Report{}
	if r.forbidden != nil {
		report.Problems = append(report.Problems, cloud.Warning(cloud.ReasonPermission, "no removal is shown: %v", r.forbidden))
	}
	if o.GroupID != "" && cloud.Is(o.Groups.Find(ctx, o.GroupID), cloud.NotFound, cloud.Invalid) {
		report.Problems = append(report.Problems, cloud.Blocker(cloud.ReasonInvalidSetting,
			"the project has no security group %s; correct or remove [Vpc] security-group-id in the cloud-config", o.GroupID))
		changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Attach || c.waits })
	}
	for _, c := range changes {
		if c.isLastGroup() {
			report.Problems = append(report.Problems, cloud.Warning(cloud.ReasonResourceKept,
				"%s stays although %s: %s", c.resource(), c.Reason, lastGroup))
		} else {
			report.Changes = append(report.Changes, c)
		}
	}
	return report, nil
}

// Leftovers lists the groups that Hawser attached and that none of the Nodes needs. It writes nothing.
func Leftovers(ctx context.Context, o Options, nodes []cloud.Node) (leftovers []cloud.Leftover, _ error) {
	changes, _, err := o.changes(ctx, nodes)
	for _, c := range changes {
		if c.Attach || c.waits {
			continue
		}
		leftover := cloud.Leftover{
			Kind: "group attachment", ID: c.NIC + "/" + c.Group, Server: c.Server, Detail: c.resource() + ": " + c.Reason,
			Remove: func(ctx context.Context) error { return o.remove(ctx, c) },
		}
		if c.isLastGroup() {
			leftover.KeepReason = lastGroup
		}
		leftovers = append(leftovers, leftover)
	}
	return leftovers, err
}

// Scan adds the attachments in the record to the list of `hawser orphans`.
func (o Options) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	all, err := Leftovers(ctx, o, nil)
	var unneeded []cloud.Leftover
	if err == nil && len(all) > 0 {
		unneeded, err = Leftovers(ctx, o, s.Nodes)
	}
	if err != nil {
		s.Unlisted = append(s.Unlisted, cloud.Unlisted{Kind: "group attachments", Error: cloud.Describe(err), Needed: true})
		return nil
	}
	isUnneeded := sets.New[string]()
	for _, l := range unneeded {
		isUnneeded.Insert(l.ID)
	}
	for _, l := range all {
		l.Feature = cloud.FeatureGroups
		l.Configured = !isUnneeded.Has(l.ID)
		// The detail would say that every Node is gone.
		l.Detail = ""
		s.Leftovers = append(s.Leftovers, l)
	}
	return nil
}

// changes plans without the detachments that would only tidy the record.
func (o Options) changes(ctx context.Context, nodes []cloud.Node) ([]Change, *attachmentRecord, error) {
	if o.Groups == nil {
		return nil, nil, nil
	}
	r, err := readRecord(ctx, o.Client)
	if err != nil {
		return nil, nil, err
	}
	p, err := o.plan(ctx, nodes, r, time.Now())
	if err != nil {
		return nil, nil, err
	}
	return slices.DeleteFunc(p.changes, func(c Change) bool { return !c.Attach && len(c.groups) == 0 }), r, p.unlisted
}

// remove detaches the group, unless its entry in the record has changed since planning.
func (o Options) remove(ctx context.Context, c Change) error {
	r, err := readRecord(ctx, o.Client)
	if err != nil {
		return err
	}
	if r.entries[c.attachment()] != (entry{node: c.Node, ours: true}) {
		return r.forbidden
	}
	a := &attempt{Change: c}
	err = o.apply(ctx, []*attempt{a}, r)
	return cmp.Or(a.err, err)
}
