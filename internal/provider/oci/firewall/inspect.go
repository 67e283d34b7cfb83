package firewall

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/provider/oci/api"
)

// TrustedFor is how long a user's NSG, or a node's list of NSGs, is cached while it shows no problem.
const TrustedFor = 10 * time.Minute

// End is one end of a connection: a network interface, with the lists and groups that apply to it.
type End struct {
	Subnets []api.Subnet
	Groups  []string
	// RetryRefused repeats reads that the cloud has refused before.
	RetryRefused bool
}

// ruleSet is a security list or an NSG.
type ruleSet struct {
	name  string
	rules []api.Rule
}

// Rules holds the rules of any owner that apply at one [End].
type Rules struct {
	groups   []string
	ruleSets []ruleSet
}

func (r *Rules) addLists(lists ...api.SecurityList) {
	for _, l := range lists {
		r.ruleSets = append(r.ruleSets, ruleSet{listName(l), l.Ingress}, ruleSet{listName(l), l.Egress})
	}
}

// RulesAt reads the rules at one end. If IAM policy hides some, it returns the rest with an error that is [api.Hidden].
func (f *Firewall) RulesAt(ctx context.Context, end End, notBefore time.Time) (all Rules, hidden error) {
	all.groups = end.Groups
	for _, id := range listIDs(end.Subnets) {
		l, err := f.readableList(ctx, id, notBefore, end.RetryRefused)
		switch {
		case api.Hidden(err):
			hidden = err
		case err != nil:
			return Rules{}, err
		default:
			all.addLists(l)
		}
	}
	for _, id := range end.Groups {
		rules, err := f.readableRules(ctx, id, notBefore, end.RetryRefused)
		switch {
		case api.Hidden(err):
			hidden = err
		case err != nil:
			return Rules{}, err
		default:
			all.ruleSets = append(all.ruleSets, ruleSet{groupResource(id), rules})
		}
	}
	return all, hidden
}

func (f *Firewall) readableList(ctx context.Context, id string, notBefore time.Time, retryRefused bool) (api.SecurityList, error) {
	if l, known := f.lists.One(id); known {
		if _, err := f.lists.Sync(ctx, l.Compartment, notBefore); err != nil {
			return l, err
		}
		l, _ = f.lists.One(id)
		return l, nil
	}
	if err := f.refusals.get(id); err != nil && !retryRefused {
		return api.SecurityList{}, err
	}
	l, _, err := f.lists.Reread(ctx, id)
	if api.Hidden(err) {
		f.refusals.record(id, err, 0)
	}
	return l, err
}

// readableRules is groupRules that stops asking for a group which the cloud has never shown.
func (f *Firewall) readableRules(ctx context.Context, id string, notBefore time.Time, retryRefused bool) ([]api.Rule, error) {
	_, _, shown := f.rules.Of(id).Peek()
	if err := f.refusals.get(id); err != nil && !retryRefused && !shown {
		return nil, err
	}
	rules, err := f.groupRules(ctx, id, notBefore)
	if api.Hidden(err) {
		f.refusals.record(id, err, 0)
	}
	return rules, err
}

func (r Rules) any(matches func(api.Rule) bool) bool {
	return slices.ContainsFunc(r.ruleSets, func(set ruleSet) bool { return slices.ContainsFunc(set.rules, matches) })
}

// Places names the lists and groups, any of which could hold a rule that is missing.
func (r Rules) Places() string {
	var names []string
	for _, set := range r.ruleSets {
		names = append(names, set.name)
	}
	return cmp.Or(strings.Join(distinct(names), " or "), "any security list or group, since none applies there")
}

// Clients lists the sources that may use a port.
func (r Rules) Clients(to Port) (sources []string) {
	for _, set := range r.ruleSets {
		for _, w := range set.rules {
			if admits(w, to) {
				sources = append(sources, w.Source)
			}
		}
	}
	return distinct(sources)
}

// Audience describes the intended clients of a Service.
type Audience struct {
	UID string
	// Ranges is empty for everyone.
	Ranges []netip.Prefix
	// Public is set if the clients are on the internet.
	Public bool
	// Inside holds ranges in which there is no client.
	Inside []netip.Prefix
}

// ShutsOut names intended clients that no rule admits to the port, or returns "". Without source ranges, a rule for any client is enough,
// since the user's own rules may be narrow on purpose.
func (r Rules) ShutsOut(to Port, audience Audience) string {
	for _, wanted := range audience.Ranges {
		reached := func(w api.Rule) bool {
			return admits(w, to) && (overlaps(w.Source, wanted) || isGroup(w.Source) && isPrivate(wanted.String()))
		}
		if wanted.Addr().Is6() == to.IPv6 && !r.any(reached) {
			return wanted.String()
		}
	}
	anyone := func(w api.Rule) bool {
		if !admits(w, to) || audience.Public && isPrivate(w.Source) || withinRanges(w.Source, audience.Inside) {
			return false
		}
		// Another Service's source ranges say nothing about this one's clients.
		return isUnmarked(w) || belongsTo(w, audience.UID) || w.Source == everyone(to.IPv6).String()
	}
	if len(audience.Ranges) > 0 || r.any(anyone) {
		return ""
	}
	return "a client"
}

// MayLeave reports whether an egress rule may allow traffic to the address. Any rule for an NSG counts, since the address may be in it.
func (r Rules) MayLeave(to Port, at netip.Addr) bool {
	return r.any(func(w api.Rule) bool {
		return reaches(w, to) && (isGroup(w.Destination) || overlaps(w.Destination, netip.PrefixFrom(at, at.BitLen())))
	})
}

// Allow reports whether a rule allows traffic on the port to (egress) or from a peer that is in one of the ranges, or in one of the groups.
func (r Rules) Allow(egress bool, to Port, at []netip.Prefix, peer Rules) bool {
	return r.any(func(w api.Rule) bool {
		return (w.Destination != "") == egress && reaches(w, to) &&
			(slices.Contains(peer.groups, peerOf(w)) || slices.ContainsFunc(at, func(p netip.Prefix) bool { return overlaps(peerOf(w), p) }))
	})
}
