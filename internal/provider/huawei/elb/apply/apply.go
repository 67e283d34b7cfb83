// Package apply turns changes into steps, and holds every call that writes to ELB or an EIP.
// Each write also updates the cache, so that the next plan needs no listing.
package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// errPrerequisite ends a step that could do only part of its work.
var errPrerequisite = errors.New("skipped, because a step that it depends on failed")

// Writer serves all Services of one project. It is safe for concurrent use.
type Writer struct {
	*observe.Project
	// pollLimit and refusalAge are Poll and Refusal of elb.Timing.
	pollLimit, refusalAge           time.Duration
	newBalancers                    *pendingCreates[model.Balancer]
	newEIPs                         *pendingCreates[model.EIP]
	noBatches, noOverlap, noCascade cache.Refusal
	// lastUpload is when a certificate was last uploaded for any Service.
	lastUpload atomic.Pointer[time.Time]
}

// NewWriter makes no call to the cloud.
func NewWriter(project *observe.Project, pollLimit, refusalAge time.Duration) *Writer {
	balancers := project.API.Balancers()
	return &Writer{
		Project: project, pollLimit: pollLimit, refusalAge: refusalAge,
		newBalancers: newPendingCreates(project.Balancers.Store, balancers.Get, balancers.ListByID, model.Balancer.Busy),
		newEIPs:      newPendingCreates(project.EIPs, project.API.EIP, project.API.EIPsByID, model.EIP.Allocating),
	}
}

// run is the state that the steps of one plan share.
type run struct {
	*Writer
	service observe.Service
	have    *state.Observed
	planned time.Time

	// lb is the load balancer in use, even if a step has just created it.
	lb     model.Balancer
	newEIP model.EIP
	// done maps each successful step to the id of what it created.
	done map[cloud.StepID]string
	// uploaded maps Secrets to the ids of their new certificates.
	uploaded map[string]string
	// uploadWait is set if a certificate has to wait for room.
	uploadWait error
}

// Steps turns changes into steps that call the cloud.
func (w *Writer) Steps(s observe.Service, have *state.Observed, changes []diff.Change) (steps []cloud.Step) {
	r := &run{Writer: w, service: s, have: have, planned: time.Now(), done: map[cloud.StepID]string{}, uploaded: map[string]string{}}
	if lb := have.Balancer(); lb != nil {
		r.lb = lb.Balancer
	}
	for _, change := range changes {
		change.Apply = func(ctx context.Context) error {
			id, err := r.write(ctx, change.Write)
			if err == nil {
				r.done[change.ID] = id
			}
			return err
		}
		steps = append(steps, change.Step)
	}
	return steps
}

// write returns the id of a new object that later steps may refer to.
func (r *run) write(ctx context.Context, write diff.Write) (id string, err error) {
	switch w := write.(type) {
	case diff.CreateIPGroup:
		group, err := r.IPGroups.Create(ctx, w.IPGroupFields)
		return group.ID, err
	case diff.CreateListener:
		return r.createListener(ctx, w.Want)
	case diff.CreatePool:
		return r.createPool(ctx, w)
	case diff.CreateBalancer:
		err = r.createBalancer(ctx, w)
	case diff.Describe:
		err = r.describe(ctx, w)
	case diff.RemarkBalancer:
		err = r.remarkBalancer(ctx, w)
	case diff.MoveMark:
		err = r.moveMark(ctx, w.Move)
	case diff.MoveTags:
		err = r.moveTags(ctx, w)
	case diff.DeleteBalancer:
		err = r.deleteBalancer(ctx, w.Balancer)
	case diff.DetachIPv6Bandwidth:
		err = r.Balancers.Record(r.API.DetachIPv6Bandwidth(ctx, r.lb.ID, w.Description))
	case diff.CreateEIP:
		err = r.createEIP(ctx, w.EIPRequest)
	case diff.BindEIP:
		err = r.replaceEIP(ctx, ptr.Deref(w.EIP, r.newEIP))
	case diff.UnbindEIP:
		err = r.unbindEIP(ctx, w.EIP, w.From)
	case diff.RenameEIP:
		err = r.renameEIP(ctx, w)
	case diff.RenameKeptEIP:
		err = r.renameKeptEIP(ctx, w)
	case diff.DescribeKeptBalancer:
		err = r.describeKeptBalancer(ctx, w)
	case diff.DeleteEIP:
		err = r.deleteEIP(ctx, w.EIP)
	case *diff.UpdateIPGroup:
		err = r.updateIPGroup(ctx, w)
	case diff.AdoptIPGroup:
		err = r.adoptIPGroup(ctx, w.IPGroup)
	case diff.DeleteIPGroup:
		err = deleteIfOwned(ctx, r.service.Owner, "IP group", r.IPGroups, w.IPGroup, mark.OnIPGroup)
	case diff.CreateCertificate:
		err = r.uploadCertificate(ctx, w)
	case diff.DeleteCertificate:
		err = deleteIfOwned(ctx, r.service.Owner, "certificate", r.Certificates, w.Certificate, mark.OnCertificate)
	case diff.UpdateListener:
		err = r.updateListener(ctx, w)
	case diff.LinkPool:
		err = r.Listeners.Update(ctx, r.idOf(w.Listener), model.ListenerFields{PoolID: r.idOf(w.Pool)})
	case diff.DeleteListener:
		err = r.deleteListener(ctx, w)
	default:
		err = r.edit(ctx, write)
	}
	return "", err
}

func (r *run) idOf(ref diff.Ref) string { return cmp.Or(ref.ID, r.done[ref.Step]) }

// failed returns those of the steps that failed or were skipped.
func (r *run) failed(steps []cloud.StepID) []cloud.StepID {
	return slices.DeleteFunc(slices.Clone(steps), func(step cloud.StepID) bool {
		_, done := r.done[step]
		return done
	})
}
