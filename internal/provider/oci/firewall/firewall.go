// Package firewall plans a Service's rules in OCI security lists and network security groups (NSGs). Every rule that it writes carries the
// Service's mark, and it removes no other rule.
//
// Client rules let clients reach a listener. Node rules let the load balancer reach the node ports.
package firewall

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"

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

// Wanted describes the traffic that one Service needs, and its load balancer.
type Wanted struct {
	Owner  cloud.Owner
	Access spec.Access
	// Release removes all rules. Frozen narrows the existing rules, and adds only those for Targets.
	Release, Frozen bool
	// HandingOver keeps the rules that a former owner's backends, or a balancer that is being replaced, may still need.
	HandingOver bool
	// Written is set if the Service may have rules, so that a refused listing must not count as empty.
	Written   bool
	NotBefore time.Time

	// Subnets are the balancer's, and Compartment is where its NSG goes.
	Subnets     []api.Subnet
	Compartment string
	// OtherSubnets may have lists with rules of the Service.
	OtherSubnets    []api.Subnet
	InstanceSubnets []api.Subnet
	// InVCN is set if the balancer answers on a private address, and OnExistingLB if the Service did not create it.
	InVCN, OnExistingLB bool
	// Private is set if the balancer has no public address, and PublicNodes if it is private but a node has a public IPv4 address.
	Private, PublicNodes bool
	// Exposed is set if the internet can reach the IPv6 address of a private balancer.
	Exposed bool
	Exists  bool
	// Attached are the NSGs that the balancer is in, and Groups those that it should be in.
	Attached, Groups []string

	Listeners []Listener
	Targets   []Target
	// Ports are the Service's ports in both IP families, and NodePorts the targets of its traffic and health checks. Rules for other ports are revoked.
	Ports     []Port
	NodePorts []int

	Surroundings Surroundings
}

// Listener is a port that clients use.
type Listener struct {
	Port
	// Open is set if the balancer listens there already.
	Open bool
	// Unasked marks an IP family that the balancer answers in but the Service does not want. It gets no rules.
	Unasked bool
	// Outdated is set while the listener's settings differ from the Service's. No new source is admitted meanwhile.
	Outdated bool
}

// Target is a port on the nodes of one subnet.
type Target struct {
	Port
	// Subnet is empty for nodes whose subnet is not known. Addresses then holds theirs.
	Subnet    api.Subnet
	Addresses []netip.Addr
	// HiddenNode names one such node that has a providerID, so IAM policy probably hides its instance.
	HiddenNode string
	// Clients is set if the nodes see the clients' addresses there.
	Clients bool
}

// clients returns the ranges that may connect. For an exposed balancer, ::/0 is replaced by private ranges and the subnet's own.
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

// Plan holds steps that can safely run before any change to the balancer.
type Plan struct {
	cloud.Plan
	// Refusals gives cause and remedy for each port that must not be opened.
	Refusals map[Port]string
	// Group is nil unless the Service is to have its own NSG. It points to the OCID, which is empty until a step
	// creates the group.
	Group *string
	// Obsolete holds the Service's own NSGs that the balancer is to leave.
	Obsolete []string
	// StaysInGroups is set if the balancer must not move to the NSGs that the Service names.
	StaysInGroups bool
	// NoRoom gives cause and remedy if the rules do not fit a list or a group. The steps must not run then.
	NoRoom string
	// Claim must succeed before a listener is opened. It fails if another Service has since taken the port or the room.
	Claim func() error
}

// Firewall caches security lists and NSGs for all Services. It is safe for concurrent use.
type Firewall struct {
	client *api.Client
	config *config.Config
	settle time.Duration
	lists  *listing.Cache[string, api.SecurityList]
	groups *listing.Cache[string, api.Group]
	rules  *cache.Keyed[string, []api.Rule]
	// unlisted holds NSGs that were read by id. They stay out of groups, since no listing would reveal their deletion.
	unlisted     *cache.Keyed[string, api.Group]
	attempts     *listing.Attempts
	claims       claims
	reservations reservations
	refusals     refusals

	mu      sync.Mutex
	writers map[writerKey]*batch.Queue[listChange]
	// unanswered is by Service UID.
	unanswered map[string]unansweredWrites
	// edited holds when each NSG's rules were last written.
	edited map[string]time.Time
}

// New makes no call. settle is how long a listing may lag.
func New(client *api.Client, cfg *config.Config, settle time.Duration) *Firewall {
	return &Firewall{
		client: client, config: cfg, settle: settle, lists: newLists(client, settle), groups: newGroups(client, settle),
		refusals: refusals{confirmed: utilcache.NewExpiring()},
		rules:    cache.NewKeyed(time.Hour, client.GroupRules), unlisted: cache.NewKeyed(time.Hour, client.Group),
		attempts: listing.NewAttempts("-nsg", settle),
		writers:  map[writerKey]*batch.Queue[listChange]{}, unanswered: map[string]unansweredWrites{}, edited: map[string]time.Time{},
	}
}

type planner struct {
	*Firewall
	Wanted
	plan Plan
	// usesOwnGroup is set if the client rules belong in the Service's own NSG. ownGroupID is empty until that exists.
	usesOwnGroup bool
	ownGroupID   string
	// badNodeGroup is set if a named NSG of the nodes cannot be used. That may be a typo, so the existing node rules stay.
	badNodeGroup bool
	// withheld rules would expose someone else's port, and are left out.
	withheld      sets.Set[rule]
	withheldPorts sets.Set[Port]
	// clientRulesInCloud holds the Service's existing client rules, narrowed to its source ranges.
	clientRulesInCloud []rule
	usages             []usage
	stepFailed         bool

	// These cache the answers of Surroundings and of spec.RangesOf.
	services                    map[string]*corev1.Service
	sourceRanges                map[string][]netip.Prefix
	neighbours, freshNeighbours map[Port][]Neighbour
}

// Plan compares what is wanted with the cloud. It writes nothing.
func (f *Firewall) Plan(ctx context.Context, w Wanted) (*Plan, error) {
	p := &planner{
		Firewall: f, Wanted: w, plan: Plan{Refusals: map[Port]string{}}, withheld: sets.New[rule](), withheldPorts: sets.New[Port](),
		sourceRanges: map[string][]netip.Prefix{}, neighbours: map[Port][]Neighbour{}, freshNeighbours: map[Port][]Neighbour{},
	}
	seen := f.claims.latest()
	if err := p.observe(ctx); err != nil {
		return nil, err
	}
	if !w.Release {
		if err := p.checkConflicts(ctx); err != nil {
			return nil, err
		}
	}
	p.planClaims(seen)
	// When the mode changes, add the rules in their new place before removing them from the old.
	if p.Access.Mode != spec.ModeNSG {
		p.planLists()
	}
	if err := p.planGroups(ctx); err != nil {
		return nil, err
	}
	if p.Access.Mode == spec.ModeNSG {
		p.planLists()
	}
	p.checkLimits()
	return &p.plan, nil
}

// observe reads the lists and groups, and decides which of them are to hold the Service's rules.
func (p *planner) observe(ctx context.Context) error {
	if err := p.observeGroups(ctx); err != nil {
		return err
	}
	if err := p.observeLists(ctx); err != nil {
		return err
	}
	if !p.Release {
		if err := p.inferSettings(ctx); err != nil {
			return err
		}
	}
	return p.chooseGroup(ctx)
}

// Forget drops what is remembered about a deleted Service.
func (f *Firewall) Forget(uid string) {
	f.attempts.Forget(uid)
	f.claims.shrink(uid, nil)
	f.reservations.shrink(uid, nil)
}

// admitted returns the listeners that get rules.
func (p *planner) admitted() []Listener {
	return slices.DeleteFunc(slices.Clone(p.Listeners), func(l Listener) bool { return p.Frozen || p.plan.Refusals[l.Port] != "" })
}

// clientRules returns the rules that admit the clients to a port. A frozen Service gets no new source.
func (p *planner) clientRules(to Port) []rule {
	if p.Frozen {
		return rulesFor(to, p.currentSources(func(on Port) bool { return on.IPv6 == to.IPv6 }))
	}
	return rulesFor(to, ofFamily(p.clients(), to.IPv6))
}

func (p *planner) listenerRules(l Listener) []rule {
	rules := p.clientRules(l.Port)
	switch {
	case l.Unasked:
		return nil
	case l.Outdated:
		rules = rulesFor(l.Port, p.currentSources(func(on Port) bool { return on == l.Port }))
	}
	for i := range rules {
		rules[i].restricted = p.Access.MustEnforce() && !p.usesOwnGroup
	}
	return rules
}

func (p *planner) currentSources(matches func(Port) bool) (sources []string) {
	for _, r := range p.clientRulesInCloud {
		if matches(r.to()) {
			sources = append(sources, r.peer)
		}
	}
	return distinct(sources)
}

func rulesFor(to Port, sources []string) (rules []rule) {
	for _, source := range sources {
		rules = append(rules, to.from(source))
	}
	return rules
}

// syncListings refreshes the listings of the compartments. A refused listing is an error only where required says so.
func syncListings[T api.Object](
	ctx context.Context, p *planner, c *listing.Cache[string, T], compartments []string, required func(string) bool,
) error {
	for _, compartment := range distinct(compartments) {
		list := c.Sync
		if p.Release {
			list = c.Confirm
		}
		result, err := list(ctx, compartment, p.NotBefore)
		if err == nil && result.Refusal != nil && required(compartment) {
			// The refusal may be cached, and the permission granted since.
			result, err = c.Sync(ctx, compartment, time.Now().Add(-p.settle/5))
			err = cmp.Or(err, result.Refusal)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) owns(w api.Rule) bool { return belongsTo(w, p.Owner.UID) }

func (p *planner) ownRules(rules []api.Rule) (own []api.Rule) {
	for _, w := range rules {
		if p.owns(w) {
			own = append(own, w)
		}
	}
	return own
}

func distinct(items []string) []string { return sets.List(sets.New(items...)) }
