// Package huawei is the provider for Huawei Cloud and its partner clouds. It reads a Service's
// settings and hands it to the planner of its class.
package huawei

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/dnat"
	"hawser.io/hawser/internal/provider/huawei/elb"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// Traits follow from the manifests of kubernetes-sigs/cloud-provider-huaweicloud, and from CCE's readiness gate.
var Traits = cloud.Traits{
	Settings: spec.Table, GatePrefix: spec.GatePrefix, SecondLease: true, KeepsAddresses: true, PodSelector: "k8s-app=huawei-cloud-controller-manager",
}

// Balancers implements [cloud.Balancers].
type Balancers struct {
	client   *api.Client
	catalog  *catalog.Catalog
	elb      *elb.ELB
	dnat     *dnat.DNAT
	firewall *firewall.Firewall
	defaults config.LoadBalancer
	// The Services seen to own a load balancer, and those seen to own DNAT rules. None has both.
	withBalancer, withRules uidSet
}

// NewBalancers makes no call to the cloud.
func NewBalancers(client *api.Client, cfg *config.Config, inv *inventory.Inventory, timing elb.Timing) *Balancers {
	cat := catalog.New(client)
	balancers := elb.New(client, cfg, cat, inv, timing)
	return &Balancers{
		client: client, catalog: cat, elb: balancers, dnat: dnat.New(client, cat, inv, timing.Settle),
		firewall: firewall.New(client, cfg, inv, timing.Settle, balancers.Project), defaults: cfg.LoadBalancer,
	}
}

// Handles reports whether a Service of type LoadBalancer is this provider's to serve.
func (*Balancers) Handles(service *corev1.Service, defaults *setting.Defaults) bool {
	return spec.Handles(service, defaults)
}

// Secrets names the Secrets that the Service's listeners take their certificates from.
func (*Balancers) Secrets(service *corev1.Service) []string { return spec.Secrets(service) }

// Quotas lists the ELB and EIP quotas.
func (b *Balancers) Quotas(ctx context.Context) []cloud.Quota { return b.elb.Quota.Quotas(ctx) }

// Plan compares the snapshot with the cloud. It writes nothing.
func (b *Balancers) Plan(ctx context.Context, snapshot *cloud.Snapshot) (*cloud.Plan, error) {
	s := b.parse(snapshot.Service, snapshot)
	plan, err := b.plan(ctx, b.coverEnterpriseProject(snapshot, s), s)
	if err != nil || snapshot.Release {
		return plan, err
	}
	plan.Problems = append(cloud.ProblemsOf(s.Findings), plan.Problems...)
	if s.Members.Mode != backends.Pods {
		// kube-proxy routes only to ready pods, so with nodes as members nothing can be probed before that.
		for _, e := range snapshot.Endpoints {
			if e.State == cloud.EndpointGated {
				plan.Admitted = append(plan.Admitted, e.Pod)
			}
		}
	}
	return plan, nil
}

func (b *Balancers) parse(service *corev1.Service, snapshot *cloud.Snapshot) *spec.Spec {
	return spec.Parse(spec.Input{Service: service, ClusterName: snapshot.ClusterName, Defaults: snapshot.Defaults, Config: b.defaults})
}

func (b *Balancers) plan(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (*cloud.Plan, error) {
	if s.Paused.V {
		return cloud.PausedPlan(), nil
	}
	if v := s.Paused; v.Invalid && snapshot.Release {
		problem := cloud.Blocker(cloud.ReasonInvalidSetting, "%s=%q may be meant to pause the Service, so nothing is deleted; correct or remove it", v.Key, v.Text)
		return &cloud.Plan{Paused: true, Problems: []cloud.Problem{problem}}, nil
	}
	plan, err := b.planWithinLimits(ctx, snapshot, s)
	if pending, waits := errors.AsType[*cloud.Pending](err); waits {
		return &cloud.Plan{Waiting: pending}, nil
	}
	return plan, err
}

// planWithinLimits plans again without the new ports if their security group rules do not fit.
func (b *Balancers) planWithinLimits(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (*cloud.Plan, error) {
	if snapshot.Release {
		b.elb.Quota.Cancel(snapshot.Owner.UID)
	}
	plan, wanted, err := b.planByClass(ctx, snapshot, s)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(plan.Problems, func(p cloud.Problem) bool { return p.Reason == cloud.ReasonTransferPending }) {
		// The deletion waits, and the Service's backends go on serving.
		return plan, nil
	}
	b.dnat.KeepWithinLimits(snapshot.Owner.UID, plan, s, wanted)
	creates := slices.ContainsFunc(plan.Steps, func(step cloud.Step) bool { return step.Verb == cloud.Create && !step.Backends })
	full := b.firewall.Extend(ctx, plan, snapshot, s, wanted)
	marksFirst(plan.Steps)
	if full == nil || !creates || s.NoNewPorts {
		return plan, nil
	}
	s.NoNewPorts = true
	plan, err = b.planWithinLimits(ctx, snapshot, s)
	if err == nil {
		plan.Report(*full)
	}
	return plan, err
}

// marksFirst keeps the security group's steps behind those of a transfer, since nothing may be written before a load balancer is the Service's.
func marksFirst(steps []cloud.Step) {
	rank := func(step cloud.Step) int {
		if step.MovesMark {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(steps, func(a, b cloud.Step) int { return rank(a) - rank(b) })
}
