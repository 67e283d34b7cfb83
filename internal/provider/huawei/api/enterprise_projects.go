package api

import (
	"context"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// A key whose permissions are granted per enterprise project may list only with a filter, which differs by collection. This
// file adds that filter where it is needed. A listing with the filter is called scoped.

const projectFilter, allProjects = "enterprise_project_id", "all_granted_eps"

// scope is what a Client has learnt about enterprise projects.
type scope struct {
	// since is when enterprise projects were found to be in use, or nil.
	since atomic.Pointer[time.Time]
	// needed holds the collections that require a scoped listing, and tried those that have had one.
	needed, tried sync.Map
}

// UseEnterpriseProject makes all further listings cover the enterprise project with that id, which may be empty.
// It returns the time before which a listing may have left that project out.
func (c *Client) UseEnterpriseProject(id string) time.Time {
	if id == "" || id == "0" && c.Capabilities().NoDefaultProject {
		return time.Time{}
	}
	c.scope.start()
	if !c.listsDefaultProject() {
		return time.Time{}
	}
	return *c.scope.since.Load()
}

func (s *scope) start() { s.since.CompareAndSwap(nil, new(time.Now())) }

func (s *scope) inUse() bool { return s.since.Load() != nil }

func has(collections *sync.Map, name string) bool {
	_, ok := collections.Load(name)
	return ok
}

// listsDefaultProject reports whether a plain ELB listing shows only the default enterprise project, as Open Telekom Cloud
// documents. According to the SDK, Huawei Cloud shows all of them or refuses the call.
func (c *Client) listsDefaultProject() bool { return c.Capabilities().NoDefaultProject }

type scoping struct {
	// calls returns the scoped listings that together replace a plain one.
	calls func(context.Context, *Client, call) ([]call, error)
	// first puts the scoped listing first, since a plain one may omit an enterprise project.
	first bool
	// silent is set if a plain listing may come back empty instead of being refused.
	silent bool
}

// scopingOf follows the SDK's list requests. calls is nil for a collection that belongs to the region.
func (c *Client) scopingOf(collection string) scoping {
	switch collection {
	case "loadbalancers", "listeners", "pools", "members", "healthmonitors", "ipgroups", "certificates":
		return scoping{calls: allGranted, first: c.listsDefaultProject()}
	case "servers", "vpcs", "publicips", "security_groups", "nat_gateways":
		return scoping{calls: allGranted, first: true, silent: true}
	case "subnets", "routetables":
		return scoping{calls: perVPC, silent: true}
	case "dnat_rules":
		return scoping{calls: perGateway}
	case "ports":
		if c.scope.inUse() && !c.Capabilities().NeutronPaths {
			return scoping{calls: grantedPorts, first: true, silent: true}
		}
	}
	return scoping{}
}

// probeProjects checks once for load balancers that a plain listing hides. They may exist although no setting names an
// enterprise project any more.
func (c *Client) probeProjects(ctx context.Context) error {
	if has(&c.scope.tried, "loadbalancers") || c.scope.inUse() || !c.listsDefaultProject() {
		return nil
	}
	r := c.Balancers().listCall().filtered(projectFilter, allProjects)
	err := withRestarts(func() error {
		return walk(ctx, c, r, "loadbalancers", model.Balancer.Key, func(lb model.Balancer) {
			if lb.EnterpriseProjectID != "" && lb.EnterpriseProjectID != "0" {
				c.scope.start()
			}
		})
	})
	if err != nil && !refused(err) {
		return err
	}
	c.scope.tried.Store("loadbalancers", true)
	return nil
}

// inScope lists a collection, plain or scoped. Not every cloud knows the filter, so the scoped listing goes first only where
// enterprise projects are in use.
func inScope[T any](ctx context.Context, c *Client, r call, collection string, read func(call) ([]T, error)) ([]T, error) {
	if collection == "loadbalancers" {
		if err := c.probeProjects(ctx); err != nil {
			return nil, err
		}
	}
	l := scopedListing[T]{scoping: c.scopingOf(collection), client: c, plain: r, collection: collection, read: read}
	switch {
	case l.calls == nil:
		return read(r)
	case has(&c.scope.needed, collection), l.first && c.scope.inUse():
		return l.scopedThenPlain(ctx)
	}
	return l.plainThenScoped(ctx)
}

type scopedListing[T any] struct {
	scoping
	client     *Client
	plain      call
	collection string
	read       func(call) ([]T, error)
}

func (l scopedListing[T]) scoped(ctx context.Context) (all []T, err error) {
	calls, err := l.calls(ctx, l.client, l.plain)
	if err != nil {
		return nil, err
	}
	for _, r := range calls {
		items, err := l.read(r)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
	}
	return all, nil
}

func (l scopedListing[T]) scopedThenPlain(ctx context.Context) ([]T, error) {
	items, scopedErr := l.scoped(ctx)
	if !refused(scopedErr) {
		return items, scopedErr
	}
	items, err := l.read(l.plain)
	// A cloud that knows the filter and forbids it may hide items from the plain listing too.
	mayBeShort := l.first
	if l.silent {
		mayBeShort = len(items) == 0
	}
	if err != nil || mayBeShort && cloud.Is(scopedErr, cloud.Forbidden) {
		return nil, scopedErr
	}
	return items, nil
}

func (l scopedListing[T]) plainThenScoped(ctx context.Context) ([]T, error) {
	scope := &l.client.scope
	items, plainErr := l.read(l.plain)
	// A collection that may really be empty is retried scoped only once, until enterprise projects are found to be in use.
	suspect := plainErr == nil && len(items) == 0 && l.silent && (!l.first || !has(&scope.tried, l.collection))
	if !suspect && !cloud.Is(plainErr, cloud.Forbidden) {
		return items, plainErr
	}
	items, err := l.scoped(ctx)
	if err != nil && !refused(err) {
		return nil, err
	}
	scope.tried.Store(l.collection, true)
	if err != nil || suspect && len(items) == 0 {
		return nil, plainErr
	}
	scope.needed.Store(l.collection, true)
	scope.start()
	return items, nil
}

func refused(err error) bool { return cloud.Is(err, cloud.Forbidden, cloud.Invalid, cloud.NotOffered) }

func allGranted(_ context.Context, _ *Client, r call) ([]call, error) {
	return []call{r.filtered(projectFilter, allProjects)}, nil
}

// grantedPorts changes the path, because the Neutron one knows no enterprise projects.
func grantedPorts(ctx context.Context, c *Client, r call) ([]call, error) {
	r.path = "/v1/{project}/ports"
	return allGranted(ctx, c, r)
}

// perVPC lists by VPC. If the key may not list VPCs, it takes their ids from the servers.
func perVPC(ctx context.Context, c *Client, r call) ([]call, error) {
	vpcs, err := list(ctx, c, vpc.get("ListVPCs", "/v1/{project}/vpcs"), "vpcs", refID)
	if err != nil && !refused(err) {
		return nil, err
	}
	if len(vpcs) > 0 {
		return r.forEach("vpc_id", vpcs)
	}
	servers, err := c.Servers(ctx)
	if err != nil {
		return nil, err
	}
	for _, server := range servers {
		for id := range server.Addresses {
			if !slices.Contains(vpcs, model.Ref{ID: id}) {
				vpcs = append(vpcs, model.Ref{ID: id})
			}
		}
	}
	return r.forEach("vpc_id", vpcs)
}

// perGateway lists by NAT gateway. Without enterprise projects it makes no call, which would only be refused again.
func perGateway(ctx context.Context, c *Client, r call) ([]call, error) {
	if !c.scope.inUse() {
		return r.forEach("nat_gateway_id", nil)
	}
	gateways, err := list(ctx, c, listGateways(path.Dir(r.path)), "nat_gateways", refID)
	if err != nil {
		return nil, err
	}
	return r.forEach("nat_gateway_id", gateways)
}

// forEach returns one call for each parent. Having no parents is an error, since it does not prove the collection empty.
func (r call) forEach(filter string, parents []model.Ref) ([]call, error) {
	if len(parents) == 0 {
		return nil, r.fail(cloud.Forbidden, "not sent: the key can see no %s to list by", filter)
	}
	calls := make([]call, len(parents))
	for i, parent := range parents {
		calls[i] = r.filtered(filter, parent.ID)
	}
	return calls, nil
}

func refID(r model.Ref) string { return r.ID }
