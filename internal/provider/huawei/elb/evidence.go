package elb

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file checks that the credentials are for the Service's project.

// ProjectID is the project that the credentials see.
func (e *ELB) ProjectID(ctx context.Context) (string, error) { return e.Project.API.ProjectID(ctx) }

// KnowsNamed reports whether the project has something that the Service names by id or public address. Unlike names and
// private addresses, those are unique across projects.
func (e *ELB) KnowsNamed(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) bool {
	p := e.Project
	_, hasBalancer := p.Balancers.One(s.Balancer.ID.V)
	_, hasRecordedEIP := p.EIPs.One(strings.TrimPrefix(snapshot.Placement, state.EIPPlacement))
	hasAddress := slices.ContainsFunc(snapshot.Published(), func(a netip.Addr) bool { return len(p.EIPsAt(a.String())) > 0 })
	if hasBalancer || hasRecordedEIP || hasAddress {
		return true
	}
	if !s.Balancer.Subnet.Annotated() {
		return false
	}
	// A failed look-up is no evidence, and other evidence may do.
	subnet, _ := e.catalog.Subnet(ctx, s.Balancer.Subnet.V)
	return subnet != nil
}

// HasServerOf reports whether the project has the server of any of the Nodes.
func (e *ELB) HasServerOf(ctx context.Context, nodes []*cloud.Node) (bool, error) {
	// Another project may have servers of the same names and addresses, so those count only if no Node gives an id.
	named := slices.DeleteFunc(slices.Clone(nodes), func(n *cloud.Node) bool { return !e.inventory.Understands(n.ProviderID) })
	if len(named) > 0 {
		nodes = named
	}
	results, err := e.inventory.Lookup(ctx, cloud.CopyNodes(nodes))
	for _, result := range results {
		if result.Server != nil {
			return true, nil
		}
	}
	return false, err
}
