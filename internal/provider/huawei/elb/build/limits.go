package build

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/provider/huawei/elb/quota"
)

func (p *port) isNew() bool { return p.listener == nil && !p.Frozen }

// checkLimits opens all of a Service's new ports or none. Existing ports are not affected.
func (b *builder) checkLimits(ctx context.Context) error {
	uid := b.snapshot.Owner.UID
	if b.frozen || !b.anyPort((*port).isNew) {
		lacksPool := b.anyPort(func(p *port) bool { return p.pool == nil && !p.Frozen })
		if b.frozen || !lacksPool {
			b.Quotas.Cancel(uid)
		}
		return nil
	}
	// The EIP is chosen after the look-ups, so a dry run on a copy shows whether it will be new or refused.
	trial := *b
	trial.Problems = nil
	trial.chooseEIP()
	if trial.frozen {
		b.Quotas.Cancel(uid)
		return nil
	}
	if !b.spec.NoNewPorts {
		problems, temporary := b.Quotas.Reserve(ctx, b.snapshot, b.have, b.needed(trial.allocatesEIP()))
		if len(problems) == 0 {
			return nil
		}
		b.Report(problems...)
		b.Recheck = temporary
	}
	b.Quotas.Cancel(uid)
	b.dropNewPorts()
	return nil
}

func (b *builder) needed(newEIP bool) quota.Counts {
	needed, newGroups := quota.Counts{}, sets.New[string]()
	for _, p := range b.ports {
		if !p.isNew() {
			continue
		}
		needed[quota.Listeners]++
		needed[quota.Ports]++
		if name := b.ipGroupName(p); b.enforcesRanges() && b.have.IPGroup(name) == nil {
			newGroups.Insert(name)
		}
		if p.pool == nil {
			needed[quota.Pools]++
			needed[quota.Members]++
		}
		if p.pool == nil && p.Probe != nil {
			needed[quota.Monitors]++
		}
		if missing := len(b.tls.fromSecrets) - len(b.have.Certificates); p.Listener.EndsTLS() && missing > 0 {
			needed[quota.Certificates] = missing
		}
	}
	if len(newGroups) > 0 {
		needed[quota.IPGroups] = len(newGroups)
	}
	if b.isNew() {
		needed[quota.Balancers] = 1
	}
	if newEIP && len(b.lb.OwnListeners) == 0 {
		needed[quota.EIPs] = 1
	}
	return needed
}

// dropNewPorts goes on as if the Service lacked its new ports. A Service without a listener gets nothing.
func (b *builder) dropNewPorts() {
	if len(b.lb.OwnListeners) == 0 {
		b.frozen, b.overQuota = true, true
		return
	}
	b.ports = slices.DeleteFunc(b.ports, (*port).isNew)
	served := *b.spec
	served.Ports = nil
	for _, p := range b.ports {
		served.Ports = append(served.Ports, p.Port)
	}
	b.spec = &served
}
