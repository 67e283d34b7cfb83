package inventory

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

// OutsideUser says why a member of a load balancer may belong to another cluster that still exists, or returns "".
func (inv *Inventory) OutsideUser(ctx context.Context, s *cloud.Snapshot, members []cloud.Link) (string, error) {
	// A Service that is refused asks again and again, and an old listing does for that. Only a new one may let it take over.
	for _, age := range []time.Duration{retryAfterFailure, fresh} {
		x, _, err := inv.listing.Get(ctx, time.Now().Add(-age-inv.last().took))
		if err != nil {
			return "", err
		}
		if why := inv.outsideUser(x, s, members); why != "" {
			return why, nil
		}
	}
	return "", nil
}

// RunsAt reports whether the last listing has a running server with that address. It makes no call.
func (inv *Inventory) RunsAt(address netip.Addr) bool {
	return slices.ContainsFunc(inv.last().byIP[address], func(server *cloud.Server) bool { return server.Power == cloud.Running })
}

func (inv *Inventory) outsideUser(x *index, s *cloud.Snapshot, members []cloud.Link) string {
	own := sets.New[string]()
	for _, result := range inv.matchAll(x, s.Nodes.All) {
		if result.Server != nil {
			own.Insert(result.Server.ID)
		}
	}
	for _, member := range members {
		servers := slices.DeleteFunc(slices.Clone(x.byIP[member.Address]), func(server *cloud.Server) bool {
			return member.Network != "" && networkOf(server) != "" && !hasInterfaceIn(server, member.Network)
		})
		if named := x.byID[member.Server]; named != nil {
			servers = append(servers, named)
		}
		isEndpoint := func(e cloud.Endpoint) bool { return e.Address == member.Address }
		switch {
		case slices.ContainsFunc(servers, func(server *cloud.Server) bool { return own.Has(server.ID) }):
		case len(servers) > 0:
			return fmt.Sprintf("its member %s is the server %s (%s), which is no Node of this cluster", member.Address, servers[0].Name, servers[0].ID)
		case len(s.Nodes.At(member.Address)) > 0, slices.ContainsFunc(s.Endpoints, isEndpoint):
		case member.Healthy:
			return fmt.Sprintf("its member %s passes its health check, and is no Node or pod of this Service", member.Address)
		case member.Pod && member.Unchecked:
			return fmt.Sprintf("its member %s is no pod of this Service, and no health check shows that it is gone", member.Address)
		}
	}
	return ""
}
