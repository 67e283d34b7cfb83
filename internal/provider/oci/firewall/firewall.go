// Package firewall plans a Service's rules in security lists and network security groups (NSGs). Each rule that it
// writes carries the Service's mark, and it removes no other.
package firewall

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/batch"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/listing"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// StepID is the ID that all steps of a [Plan] share.
const StepID cloud.StepID = "security rules"

// Wanted is the traffic of one Service, with what its balancer is like at present.
type Wanted struct {
	Owner  cloud.Owner
	Access spec.Access
	// Release removes all. Frozen narrows what there is, and adds only rules for Targets.
	Release, Frozen bool
	// Written is set if the Service may have rules already, so that a refused listing cannot pass for an empty one.
	Written   bool
	NotBefore time.Time

	// Subnets are the balancer's, and Compartment is where its NSG goes.
	Subnets     []api.Subnet
	Compartment string
	// OtherSubnets holds further subnets whose lists may have rules of the Service.
	OtherSubnets []api.Subnet
	// InstanceSubnets are those in which instances have been seen.
	InstanceSubnets []api.Subnet
	// InVCN is set if the balancer answers on a private address, and Guest if it is not the Service's own.
	InVCN, OnExistingLB bool
	// Private is set if the balancer has no public address, and PublicNodes if a node behind such a one has a public IPv4 address.
	Private, PublicNodes bool
	// Exposed is set if the internet can reach the IPv6 address of a private balancer.
	Exposed bool
	// Exists is set once there is a balancer. Attached are the NSGs that it is in, and Groups those that it is to be in.
	Exists           bool
	Attached, Groups []string

	Listeners []Listener
	Targets   []Target
	// Ports are all that the Service declares, in both families, and NodePorts all that its traffic and probes go to.
	// A rule for any other port is revoked.
	Ports     []Port
	NodePorts []int

	Surroundings Surroundings
}

// Listener is a port that clients use.
type Listener struct {
	Port
	// Open is set if the balancer listens there already.
	Open bool
	// Unasked is set for a family that the balancer answers in although the Service does not ask for it. It gets no rules.
	Unasked bool
	// Outdated is set while the listener serves in a way that the Service no longer asks for. It gets no new client meanwhile.
	Outdated bool
}

// Target is a port on the nodes of one subnet.
type Target struct {
	Port
	// Subnet is empty for nodes whose subnet is not known. Addresses then holds theirs.
	Subnet    api.Subnet
	Addresses []netip.Addr
	// HiddenNode names one of those that has a providerID, and so should be in a subnet of the cloud.
	HiddenNode string
	// Clients is set if the nodes see the clients' addresses there.
	Clients bool
}

// clients returns the ranges that may connect. For an exposed balancer, everyone does not include the internet.
func (w *Wanted) clients() []netip.Prefix {
	ranges := w.Access.Ranges
	if len(ranges) == 0 {
		ranges = []netip.Prefix{everyone(false), everyone(true)}
	}
	i := slices.Index(ranges, everyone(true))
	if !w.Exposed || i < 0 {
		return ranges
	}
	return slices.Concat(ranges[:i], ranges[i+1:], []netip.Prefix{uniqueLocal}, w.Subnets[0].Ranges(true))
}

// sources returns the clients of one family.
func (w *Wanted) sources(ipv6 bool) (peers []string) {
	return textsOf(slices.DeleteFunc(slices.Clone(w.clients()), func(p netip.Prefix) bool { return p.Addr().Is6() != ipv6 }))
}

// Plan holds steps that are safe before any change to the balancer.
type Plan struct {
	cloud.Plan
	// Refusals gives cause and remedy for each port that must not be opened.
	Refusals map[Port]string
	// Group points to the OCID of the NSG that the balancer is to be in, which is empty until a step has created it.
	// It is nil unless the Service is to have a group of its own.
	Group *string
	// Obsolete holds the Service's own NSGs that the balancer is to leave.
	Obsolete []string
	// StaysInGroups is set if the balancer must not move to the NSGs that the Service names.
	StaysInGroups bool
	// NoRoom gives cause and remedy if the rules do not fit a list or a group. The steps must not run then.
	NoRoom string
	// Claim must succeed before a listener is opened. It fails if another Service has taken the port or the room since the plan was made.
	Claim func() error
}

// Firewall is safe for concurrent use.
type Firewall struct {
	client *api.Client
	config *config.Config
	settle time.Duration
	lists  *listing.Cache[string, api.SecurityList]
	groups *listing.Cache[string, api.Group]
	rules  *cache.Keyed[string, []api.Rule]
	// unlisted holds NSGs that were read by id. They stay out of groups, since no listing would show that one has gone.
	unlisted     *cache.Keyed[string, api.Group]
	attempts     *listing.Attempts
	claims       claims
	reservations reservations
	refusals     refusals

	mu      sync.Mutex
	writers map[writerKey]*batch.Queue[listChange]
	// unsure holds, by UID, the lists whose last write for that Service got no answer.
	unsure map[string]doubt
	// edited holds when each NSG's rules were last written.
	edited map[string]time.Time
}

// New makes no call. settle is how long a listing may lag.
func New(client *api.Client, cfg *config.Config, settle time.Duration) *Firewall {
	return &Firewall{
		client: client, config: cfg, settle: settle, lists: newLists(client, settle), groups: newGroups(client, settle),
		rules: cache.NewKeyed(time.Hour, client.GroupRules), unlisted: cache.NewKeyed(time.Hour, client.Group),
		attempts: &listing.Attempts{Suffix: "-nsg", Settle: settle},
		writers:  map[writerKey]*batch.Queue[listChange]{}, unsure: map[string]doubt{}, edited: map[string]time.Time{},
	}
}

// planner is one call of Plan.
type planner struct {
	*Firewall
	Wanted
	plan Plan
	// grouped is set if the rules for clients belong in an NSG of the Service's own, and front is that group if there is one.
	grouped bool
	front   string
	// astray is set if a node group cannot be used. Its name may be a typo, so the present ways to the nodes stay.
	astray bool
	// withheld holds the rules that would open what is another's.
	withheld       map[rule]bool
	toldOfWithheld map[Port]bool
	around         neighbourhood
	// present holds the rules for clients that the Service has, narrowed to its source ranges.
	present []rule
	// needs holds the room that the rules take.
	needs []need
	// stepFailed is set once a step has failed.
	stepFailed bool
}

// Plan compares what is wanted with the cloud. It writes nothing.
func (f *Firewall) Plan(ctx context.Context, w Wanted) (*Plan, error) {
	p := &planner{
		Firewall: f, Wanted: w, plan: Plan{Refusals: map[Port]string{}}, withheld: map[rule]bool{}, toldOfWithheld: map[Port]bool{},
		around: neighbourhood{ranges: map[string][]netip.Prefix{}, remembered: map[Port][]Neighbour{}, found: map[Port][]Neighbour{}},
	}
	seen := f.claims.latest()
	if err := p.observe(ctx); err != nil {
		return nil, err
	}
	if !w.Release {
		if err := p.guard(ctx); err != nil {
			return nil, err
		}
	}
	p.planClaims(seen)
	// The new way to the nodes is opened before the old one is closed.
	if p.Access.Mode != spec.ModeNSG {
		p.planLists()
	}
	if err := p.planGroups(ctx); err != nil {
		return nil, err
	}
	if p.Access.Mode == spec.ModeNSG {
		p.planLists()
	}
	p.planRoom()
	return &p.plan, nil
}

// observe reads the lists and groups, and decides which of them are to hold the Service's rules.
func (p *planner) observe(ctx context.Context) error {
	if err := p.surveyGroups(ctx); err != nil {
		return err
	}
	if err := p.observeLists(ctx); err != nil {
		return err
	}
	if !p.Release {
		if err := p.keepLiveSettings(ctx); err != nil {
			return err
		}
	}
	return p.chooseGroup(ctx)
}

// Forget is for a Service that has gone.
func (f *Firewall) Forget(uid string) {
	f.attempts.Forget(uid)
	f.claims.shrink(uid, nil)
	f.reservations.shrink(uid, nil)
}

// admitted returns the listeners that get rules. A port that is refused gets none.
func (p *planner) admitted() []Listener {
	return slices.DeleteFunc(slices.Clone(p.Listeners), func(l Listener) bool { return p.Frozen || p.plan.Refusals[l.Port] != "" })
}

// clientRules admits the clients to a port. A frozen Service admits only those whom it does already.
func (p *planner) clientRules(to Port) []rule {
	if p.Frozen {
		return rulesFor(to, p.presentSources(func(on Port) bool { return on.IPv6 == to.IPv6 }))
	}
	return rulesFor(to, p.sources(to.IPv6))
}

func (p *planner) listenerRules(l Listener) []rule {
	rules := p.clientRules(l.Port)
	switch {
	case l.Unasked:
		return nil
	case l.Outdated:
		rules = rulesFor(l.Port, p.presentSources(func(on Port) bool { return on == l.Port }))
	}
	for i := range rules {
		rules[i].restricted = p.Access.Guarded() && !p.grouped
	}
	return rules
}

func (p *planner) presentSources(matches func(Port) bool) (sources []string) {
	for _, r := range p.present {
		if matches(r.to()) {
			sources = append(sources, r.peer)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(sources)))
}

func rulesFor(to Port, sources []string) (rules []rule) {
	for _, source := range sources {
		rules = append(rules, rule{peer: source, protocol: to.Protocol, port: to.Number})
	}
	return rules
}

// survey brings a census up to date in the compartments. needed is set if the mode cannot do without it.
func survey[T api.Object](ctx context.Context, p *planner, c *listing.Cache[string, T], compartments []string, needed func(string) bool) error {
	for _, compartment := range slices.Compact(slices.Sorted(slices.Values(compartments))) {
		list := c.Sync
		if p.Release {
			list = c.Confirm
		}
		result, err := list(ctx, compartment, p.NotBefore)
		if err == nil && result.Refusal != nil && needed(compartment) {
			// The refusal may be an old one.
			result, err = c.Sync(ctx, compartment, time.Now().Add(-p.settle/5))
			err = cmp.Or(err, result.Refusal)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// OwnedResources lists the security lists that hold rules of the cluster's Services, and the NSGs of the Services that are named.
func (f *Firewall) OwnedResources(ctx context.Context, cluster string, compartments []string, known []cloud.Owner, notBefore time.Time) (all []cloud.OwnedResource, _ error) {
	for _, compartment := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(compartments, f.lists.Scopes(), f.groups.Scopes())))) {
		_, listsErr := f.lists.Sync(ctx, compartment, notBefore)
		_, groupsErr := f.groups.Sync(ctx, compartment, notBefore)
		if err := cmp.Or(listsErr, groupsErr); err != nil {
			return nil, err
		}
	}
	f.lists.Each(func(l api.SecurityList) {
		for _, owner := range ownersIn(l) {
			if owner.Cluster == cluster {
				all, known = append(all, cloud.OwnedResource{Owner: owner, Kind: "security rules", ID: l.ID}), append(known, owner)
			}
		}
	})
	byUID := map[string]cloud.Owner{}
	for _, owner := range known {
		byUID[owner.UID] = owner
	}
	// An NSG has no room for the cluster's id, since Oracle's controller would disown one with a further tag.
	f.groups.Each(func(g api.Group) {
		owner, ours := byUID[uidOf(g)]
		if left := leftBy(g); left.UID != "" {
			owner, ours = left, left.Cluster == cluster
		}
		if ours && !ended(g) {
			all = append(all, cloud.OwnedResource{Owner: owner, Kind: "network security group", ID: g.ID, Created: g.Created})
		}
	})
	return all, nil
}

// Quotas gives the use of the fullest list that holds rules of a Service.
func (f *Firewall) Quotas() []cloud.Quota {
	most := 0
	f.lists.Each(func(l api.SecurityList) {
		if len(ownersIn(l)) > 0 {
			most = max(most, len(l.Ingress), len(l.Egress))
		}
	})
	if most == 0 {
		return nil
	}
	return []cloud.Quota{{Resource: "security_list_rules", Used: most, Limit: spec.RulesPerList}}
}
