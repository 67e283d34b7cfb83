// Package doctor finds out why a cluster's Nodes or load balancers do not work. It changes nothing, and
// connects only to the API server and the cloud's API.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"hawser.io/hawser/internal/cli/plan"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/node/securitygroup"
	"hawser.io/hawser/internal/controller/route"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/setting"
)

// Options say what to check. A part that could not be set up is nil, and the checks that need it are skipped.
type Options struct {
	// Setup holds the outcome of reading the cloud-config and of reaching the cluster.
	Setup         []cloud.Check
	Diagnoser     cloud.Diagnoser
	Lister        cloud.Lister
	Inventory     *inventory.Inventory
	Client        kubernetes.Interface
	Traits        cloud.Traits
	SecurityGroup securitygroup.Options
	// Defaults has no ConfigMaps if the provider has no defaults.
	Defaults defaults.Source
	Watch    func(context.Context) (*view.View, error)
	// Routes plans the pod routes. It returns nil if they are off.
	Routes func(context.Context, *view.View) (*route.Report, error)
	// Account is the controller's service account, as NAMESPACE/NAME. The default is that of its pods.
	Account string
	// Namespace and Name, if set, filter the Services.
	Namespace, Name string
}

// Diagnose runs every check that it can. It fails only for a Service that does not exist, a panic or the end of ctx.
func Diagnose(ctx context.Context, o Options) (Report, error) {
	var account []cloud.Check
	var rights, controllers cloud.Check
	var first panics.Group
	usable := false
	if o.Diagnoser != nil {
		first.Go(ctx, func() error { account, usable = o.Diagnoser.Account(ctx); return nil })
	}
	if o.Client != nil {
		pods := newPodFinder(o)
		first.Go(ctx, func() error { rights = checkRights(ctx, o, pods); return nil })
		first.Go(ctx, func() error { controllers = checkControllers(ctx, o, pods); return nil })
	}
	if err := first.Wait(); err != nil {
		return Report{}, err
	}
	checks := slices.Concat(o.Setup, account)
	if o.Client != nil {
		checks = append(checks, rights, controllers)
	}
	const rest = "quotas, Nodes and Services"
	if !usable || o.Client == nil {
		return newReport(append(checks, cloud.Skipped.Of(rest, "they need what has failed above"))), ctx.Err()
	}
	v, err := o.Watch(ctx)
	if err != nil {
		return newReport(append(checks, cloud.Failed.Of(rest, "%v", err))), ctx.Err()
	}
	services, err := v.Select(o.Namespace, o.Name)
	if err != nil {
		return Report{}, err
	}
	if len(o.Defaults.ConfigMaps) > 0 {
		checks = append(checks, checkDefaults(v))
	}
	ofNodes := []cloud.Check{checkNodes(ctx, o.Inventory, v)}
	if o.Routes != nil {
		ofNodes = append(ofNodes, checkRoutes(o.Routes(ctx, v))...)
	}
	ofNodes = append(ofNodes, checkSecurityGroup(ctx, o.SecurityGroup, v)...)
	ofServices, err := plan.Each(ctx, services, func(s *corev1.Service) cloud.Check { return checkService(ctx, v, o.Diagnoser, s) })
	if err != nil {
		return Report{}, err
	}
	ofServices = slices.DeleteFunc(ofServices, func(c cloud.Check) bool { return c.Verdict == cloud.Skipped && o.Name == "" })
	// These come last, since they count what the Services' plans have read.
	quotas, ofOthers := checkQuotas(v.Balancers.Quotas(ctx)), checkOtherClusters(ctx, o.Lister, v, services)
	return newReport(slices.Concat(checks, []cloud.Check{quotas}, ofNodes, ofServices, ofOthers)), ctx.Err()
}

func checkDefaults(v *view.View) cloud.Check {
	const name = "defaults"
	origin, findings := v.Defaults.Origin()
	current, why := v.Defaults.Current()
	if current == nil && !setting.HasError(findings) {
		return cloud.Failed.Of(name, "%s", why)
	}
	var checks []cloud.Check
	for _, p := range cloud.ProblemsOf(findings) {
		checks = append(checks, checkOf("setting", p))
	}
	if warning := v.Defaults.Warning(); warning != "" {
		checks = append(checks, cloud.Warned.Of("ConfigMap", "%s", warning))
	}
	if origin == "" {
		return group(name, "the built-in ones, since no ConfigMap gives any", checks)
	}
	return group(name, "ConfigMap "+origin, checks)
}

func checkQuotas(quotas []cloud.Quota) cloud.Check {
	const name = "quotas"
	const fix = "delete what is unused (see hawser orphans), or ask the cloud for a higher quota"
	if len(quotas) == 0 {
		return cloud.Skipped.Of(name, "the cloud tells of no limit")
	}
	var ample []string
	var nearlyFull []cloud.Check
	for _, q := range quotas {
		// Even a full quota stops no traffic. A Service that it blocks fails its own check.
		if q.Used*5 >= q.Limit*4 {
			nearlyFull = append(nearlyFull, cloud.Warned.Of(q.Resource, "%d of %d are used", q.Used, q.Limit).FixedBy(fix))
		} else {
			ample = append(ample, fmt.Sprintf("%s %d/%d", q.Resource, q.Used, q.Limit))
		}
	}
	return group(name, strings.Join(ample, ", "), nearlyFull)
}

// group is a check that has no verdict of its own.
func group(name, detail string, checks []cloud.Check) cloud.Check {
	return cloud.Check{Name: name, Verdict: cloud.Passed, Detail: detail, Checks: checks}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
