package apply

import (
	"context"
	"fmt"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func (r *run) moveMark(ctx context.Context, m state.Move) error {
	switch m.Kind {
	case state.KindBalancer:
		return move(ctx, m, r.balancerGuard(), func(lb model.Balancer) error {
			if err := checkConsent(m, lb.Description); err != nil {
				return err
			}
			return r.updateMark(ctx, lb.ID, model.BalancerFields{Name: m.Name, Description: m.Description})
		})
	case state.KindListener:
		return move(ctx, m, guard[model.Listener]{read: r.Listeners.Reread, markOn: mark.OnListener}, func(l model.Listener) error {
			if err := checkConsent(m, l.Description); err != nil {
				return err
			}
			return r.Listeners.Update(ctx, m.ID, model.ListenerFields{Name: m.Name, Description: model.Set(m.Description)})
		})
	case state.KindPool:
		return move(ctx, m, r.poolGuard(), func(model.Pool) error {
			return r.Pools.Update(ctx, m.ID, model.PoolFields{Name: m.Name, Description: model.Set(m.Description)})
		})
	case state.KindEIP:
		return move(ctx, m, r.eipGuard(), func(e model.EIP) error {
			return r.renameEIP(ctx, diff.RenameEIP{Owner: m.From, EIP: e, Name: m.Name})
		})
	case state.KindIPGroup:
		return move(ctx, m, guard[model.IPGroup]{read: r.IPGroups.Reread, markOn: mark.OnIPGroup}, func(model.IPGroup) error {
			return r.IPGroups.Update(ctx, m.ID, model.IPGroupFields{Name: m.Name, Description: m.Description})
		})
	case state.KindCertificate:
		return move(ctx, m, guard[model.Certificate]{read: r.Certificates.Reread, markOn: mark.OnCertificate}, func(model.Certificate) error {
			return r.Certificates.Update(ctx, m.ID, model.CertificateFields{Name: m.Name, Description: m.Description})
		})
	}
	return fmt.Errorf("no call is known for the mark of a %s", m.Kind)
}

// move makes the call only if a fresh read shows the former owner's mark.
// The controller and `hawser adopt` may both be at work, so the new owner's mark is no error.
func move[T model.Object](ctx context.Context, m state.Move, g guard[T], call func(latest T) error) error {
	latest, exists, err := g.read(ctx, m.ID)
	switch has := g.markOn(latest); {
	case err != nil:
		return err
	case exists && has.Of(m.From):
		return call(latest)
	case m.Decides:
		// The later steps rest on this write, so they must be planned again.
		return &cloud.Pending{What: fmt.Sprintf("a new plan, since %s %s has changed its owner", m.Kind, m.ID)}
	case !exists || has.Of(m.To):
		return nil
	}
	return fmt.Errorf("%s %s no longer has the mark of the Service %s, and is left alone", m.Kind, m.ID, m.From)
}

func checkConsent(m state.Move, description string) error {
	if m.Consent != "" && cloud.ParseTransfer(description).To != m.Consent {
		return fmt.Errorf("the Service %s has withdrawn its consent", m.From)
	}
	return nil
}

// updateMark waits for the load balancer, which takes no further write while it is busy.
func (r *run) updateMark(ctx context.Context, id string, fields model.BalancerFields) error {
	if id == r.lb.ID {
		return r.updateBalancer(ctx, diff.UpdateBalancer{Fields: fields})
	}
	return r.Balancers.Update(ctx, id, fields)
}

// moveTags tolerates a refusal, as tagBalancer does.
func (r *run) moveTags(ctx context.Context, w diff.MoveTags) (err error) {
	replace := func(tags []model.Tag) []model.Tag { return append(model.WithoutTags(tags, w.Tags), w.Tags...) }
	if w.Kind == state.KindBalancer {
		return r.tagBalancer(ctx, diff.TagBalancer{Tags: w.Tags, Retry: w.Retry})
	}
	err = r.API.TagListener(ctx, w.ID, api.CreateTags, w.Tags)
	if err == nil {
		r.Listeners.Edit(w.ID, func(l *model.Listener) { l.Tags = replace(l.Tags) })
	}
	if !observe.Refused(err) {
		return err
	}
	r.NoTags.Record()
	if w.Retry {
		return &cloud.Pending{What: "the cloud to allow tags"}
	}
	return nil
}
