// Package diff decides how to get from the observed load balancer to the desired one.
// It closes ports and narrows access before it widens access, and adds members before it removes any.
// It is pure: it has no client and no clock, and knows nothing of Services.
package diff

import (
	"fmt"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// newID is the placeholder for an id that an earlier step creates.
const newID = "(new)"

// The steps of which a plan has at most one.
const (
	adoptEIPStep       cloud.StepID = "adopt EIP"
	createEIPStep      cloud.StepID = "create EIP"
	updateBalancerStep cloud.StepID = "update load balancer"
	tagBalancerStep    cloud.StepID = "tag load balancer"
)

type differ struct {
	have   *state.Observed
	want   *state.Desired
	limits state.Limits
	// pools has the observed pools by their key in Desired.Pools.
	pools map[string]*state.ObservedPool
	// These map Secrets to certificate ids. uploading has newID for those not in the cloud yet.
	uploaded, uploading map[string]string
	// widening has the changes that admit further clients, by their steps.
	widening map[cloud.StepID]*UpdateIPGroup

	*state.Draft
	changes []Change
	// followUps are not urgent, so they go last, where a call that hangs delays no member.
	followUps []Change
}

// Diff plans the load balancer, then what listeners refer to, then each listener with its pool. It deletes unwanted
// listeners and unused certificates; package release deletes the rest. Problems go into draft.
func Diff(have *state.Observed, want *state.Desired, limits state.Limits, draft *state.Draft) []Change {
	d := &differ{have: have, want: want, limits: limits, Draft: draft, pools: map[string]*state.ObservedPool{}}
	d.widening = map[cloud.StepID]*UpdateIPGroup{}
	for _, l := range want.Listeners {
		if pool, ok := want.Pools[l.Pool]; ok {
			d.pools[l.Pool] = have.PoolFor(d.listenerOn(l), pool.Name, pool.Protocol)
		}
		for _, key := range []string{l.Pool, l.NextPool} {
			// A pool's protocol cannot change, so the listener's own pool may not be the one.
			if pool, ok := want.Pools[key]; ok && (d.pools[key] == nil || d.pools[key].Protocol != pool.Protocol) {
				d.pools[key] = have.PoolFor(nil, pool.Name, pool.Protocol)
			}
		}
	}
	d.describe()
	d.balancerAndEIP()
	d.edits()
	d.uploadCertificates()
	d.changes = append(d.changes, AdoptIPGroups(want.Owner, have)...)
	for _, name := range want.IPGroupNames() {
		d.ipGroup(name)
	}
	for _, l := range want.Listeners {
		listener, linkedPool := d.listener(l)
		if l.Pool != "" {
			d.pool(l, listener, linkedPool)
		}
		if l.NextPool != "" {
			d.pool(state.Listener{Key: l.Key, Pool: l.NextPool, KeepLink: true}, Ref{}, linkedPool)
		}
	}
	d.closePorts()
	d.unpublish()
	return append(d.changes, d.followUps...)
}

// CreatesTopLevel reports whether the changes create an object that only a listing of the whole project could find again.
func CreatesTopLevel(have *state.Observed, changes []Change) bool {
	return slices.ContainsFunc(changes, func(c Change) bool {
		switch c.Write.(type) {
		case CreateBalancer, CreateEIP, CreateIPGroup, CreateCertificate:
			return true
		case CreateListener:
			return have.OnExistingLB() && len(have.Listeners()) == 0
		}
		return false
	})
}

func (d *differ) add(step cloud.Step, w Write) { d.changes = append(d.changes, Change{step, w}) }

func (d *differ) planned(ids ...cloud.StepID) []cloud.StepID {
	return slices.DeleteFunc(ids, func(id cloud.StepID) bool { return d.indexOf(id) < 0 })
}

func (d *differ) indexOf(id cloud.StepID) int {
	return slices.IndexFunc(d.changes, func(c Change) bool { return c.ID == id })
}

// set puts want into a request if it differs from have.
// Requests hold only what differs, because clouds refuse a field that they do not support even with its default value.
func set[T comparable](changes *cloud.Changes, name string, field *model.Field[T], have, want T) {
	if changes.Compare(name, fmt.Sprint(have), fmt.Sprint(want)) {
		*field = model.Set(want)
	}
}

func note(changes *cloud.Changes, field, value string) {
	*changes = append(*changes, cloud.Change{Field: field, To: value})
}

// ofNewObject drops the From values, which are only the cloud's defaults.
func ofNewObject(changes cloud.Changes) cloud.Changes {
	for i := range changes {
		changes[i].From = ""
	}
	return changes
}
