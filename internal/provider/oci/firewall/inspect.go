package firewall

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/provider/oci/api"
)

// End is an interface with the lists and groups that apply to it.
type End struct {
	Subnets []api.Subnet
	Groups  []string
}

// Rules are all that apply at one end. They serve the doctor, which follows traffic whoever wrote them.
type Rules struct {
	groups []string
	rules  []api.Rule
}

// RulesAt reads them.
func (f *Firewall) RulesAt(ctx context.Context, end End) (Rules, error) {
	for _, subnet := range end.Subnets {
		for _, id := range subnet.SecurityLists {
			if _, known := f.lists.One(id); !known {
				if _, _, err := f.lists.Reread(ctx, id); err != nil {
					return Rules{}, err
				}
			}
		}
	}
	holders, err := f.holders(ctx, end.Subnets, end.Groups, time.Time{})
	all := Rules{groups: end.Groups}
	for _, h := range holders {
		all.rules = append(all.rules, h.rules...)
	}
	return all, err
}

// Clients lists the sources that may use a port.
func (r Rules) Clients(to Port) (sources []string) {
	for _, w := range r.rules {
		if w.Source != "" && reaches(w, to.Protocol, to.Number) {
			sources = append(sources, w.Source)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(sources)))
}

// Allow reports whether traffic to the port may leave for, or come from, a peer in that range and with those rules.
func (r Rules) Allow(egress bool, to Port, at netip.Prefix, peer Rules) bool {
	return slices.ContainsFunc(r.rules, func(w api.Rule) bool {
		return (w.Destination != "") == egress && reaches(w, to.Protocol, to.Number) && (within(at.String(), peerOf(w)) || slices.Contains(peer.groups, peerOf(w)))
	})
}
