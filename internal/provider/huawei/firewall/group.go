package firewall

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// group is one cluster's security group, or one Service's, whether or not it exists.
type group struct {
	*Firewall
	cluster string
	// service is the owner of a Service's group, and nil for the cluster's.
	service *cloud.Owner
	// store holds the groups with this group's mark. A lost create followed by a restart can leave two.
	store   *mirror.Store[api.SecurityGroup]
	listing *cache.Value[listing]
	users   users
	// nodeGroupCache is nil for a Service's group.
	nodeGroupCache *nodeGroupCache

	// writer is a lock that can be awaited with a context.
	writer  chan struct{}
	lost    mirror.LostWrites
	refused atomic.Pointer[refusal]
}

// listing also caches a refusal, so that the call is not repeated.
type listing struct {
	refusal error
	// serviceGroups is keyed by Service UID.
	serviceGroups map[string][]api.SecurityGroup
}

// The keys of group.lost.
const lostGroup, lostRule = "group", "rule"

func newGroup(f *Firewall, cluster string, service *cloud.Owner) *group {
	g := &group{Firewall: f, cluster: cluster, service: service, writer: make(chan struct{}, 1), lost: mirror.LostWrites{Settle: f.settle}}
	g.store = mirror.NewStore(func(api.SecurityGroup) []mirror.Key { return []mirror.Key{mirror.Owned(cluster)} }, f.client.SecurityGroup)
	g.listing = cache.New(g.read)
	if service == nil {
		g.nodeGroupCache = newNodeGroupCache(f.client, cluster)
	}
	return g
}

func (g *group) name() string {
	if g.service != nil {
		return "hawser-service-" + g.service.UID
	}
	return "hawser-" + g.cluster
}

func (g *group) mark() string {
	if g.service != nil {
		return g.service.Mark()
	}
	return clusterMark(g.cluster)
}

func (g *group) hasMark(description string) bool {
	if hasLaterMark(description, g.cluster) {
		return false
	}
	if g.service == nil {
		return hasClusterMark(description, g.cluster)
	}
	owner, _ := cloud.ParseMark(description)
	return owner.UID == g.service.UID
}

// list returns the groups that may be this one. A Service's group that is already known reuses the cluster's listing.
func (g *group) list(ctx context.Context) ([]api.SecurityGroup, error) {
	if g.service == nil {
		return g.client.SecurityGroups(ctx)
	}
	c, _, _ := g.group(g.cluster).listing.Peek()
	if listed := c.serviceGroups[g.service.UID]; len(listed)+len(g.known()) > 0 && g.lost.Last(lostGroup).IsZero() {
		return slices.Clone(listed), nil
	}
	return g.client.SecurityGroups(ctx)
}

func (g *group) known() []api.SecurityGroup { return g.store.Find(mirror.Owned(g.cluster)) }

func (g *group) read(ctx context.Context) (listing, error) {
	listed, err := g.list(ctx)
	if cloud.Is(err, cloud.Forbidden, cloud.NotOffered) && len(g.known()) == 0 {
		return listing{refusal: err}, nil
	}
	if err != nil {
		return listing{}, err
	}
	owned := map[string][]api.SecurityGroup{}
	for _, candidate := range listed {
		if owner, ok := cloud.ParseMark(candidate.Description); ok && g.service == nil && !hasLaterMark(candidate.Description, g.cluster) {
			owned[owner.UID] = append(owned[owner.UID], candidate)
		}
	}
	var ids []string
	for _, candidate := range append(listed, g.known()...) {
		if g.hasMark(candidate.Description) && !slices.Contains(ids, candidate.ID) {
			ids = append(ids, candidate.ID)
		}
	}
	for _, id := range ids {
		_, exists, err := g.store.Reread(ctx, id)
		if exists {
			err = g.attachments.list(ctx, id)
		}
		if err != nil {
			return listing{}, err
		}
	}
	return listing{serviceGroups: owned}, nil
}

// state is the cached group. Its id is empty if the group does not exist.
type state struct {
	id string
	// defaults holds the rules that the cloud created with the group, and rules the others.
	rules, defaults []rule
	ports           []api.SecuredPort
}

func (g *group) observe() (current state, duplicates []string) {
	var untouched []state
	for _, known := range g.known() {
		if !g.hasMark(known.Description) {
			continue
		}
		s := state{id: known.ID, rules: readRules(known, g.cluster), ports: g.attachments.of(known.ID)}
		if isUntouched(s.rules, s.ports) {
			s.rules, s.defaults = nil, s.rules
			untouched = append(untouched, s)
		} else if current.id == "" {
			current = s
		}
	}
	for _, s := range untouched {
		if current.id == "" {
			current = s
		} else {
			duplicates = append(duplicates, s.id)
		}
	}
	return current, duplicates
}

// isUntouched reports whether a group is as the cloud created it. Hawser deletes the default rules before it first uses a group,
// so a rule that looks like them later is the user's.
func isUntouched(rules []rule, ports []api.SecuredPort) bool {
	return len(ports) == 0 && !slices.ContainsFunc(rules, func(r rule) bool { return !r.looksDefault() })
}

// exclusively runs write as the group's only writer, after a fresh read.
func (g *group) exclusively(write func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		// Take the time before waiting, so that queued steps share one read. Their writes update the mirror.
		notBefore := time.Now()
		select {
		case g.writer <- struct{}{}:
			defer func() { <-g.writer }()
		case <-ctx.Done():
			return ctx.Err()
		}
		notBefore = slices.MaxFunc([]time.Time{notBefore, g.lost.Last(lostGroup), g.lost.Last(lostRule)}, time.Time.Compare)
		c, _, err := g.listing.Get(ctx, notBefore)
		if err := errors.Join(err, c.refusal); err != nil {
			return err
		}
		return write(ctx)
	}
}

// awaitLostCreate waits for a group that an unanswered request may have created, so that it is not duplicated or leaked.
func (g *group) awaitLostCreate() error {
	_, listed, _ := g.listing.Peek()
	if len(g.known()) > 0 {
		return nil
	}
	return g.lost.Pending(lostGroup, listed)
}

func (g *group) create(ctx context.Context) error {
	if err := g.awaitLostCreate(); err != nil {
		return err
	}
	created, err := g.client.CreateSecurityGroup(ctx, api.SecurityGroupFields{
		Name: g.name(), Description: g.mark(), EnterpriseProjectID: g.enterpriseProject,
	})
	if err := g.store.Record(created, err); err != nil {
		if cloud.Is(err, cloud.OutcomeUnknown) || ctx.Err() != nil {
			g.lost.Record(lostGroup)
		}
		return err
	}
	// The reply may lack the default rules.
	_, exists, err := g.store.Reread(ctx, created.ID)
	if err == nil && !exists {
		g.lost.Record(lostGroup)
		return &cloud.Pending{What: "the cloud to show security group " + created.ID, After: time.Second}
	}
	return err
}

func (g *group) createRule(ctx context.Context, groupID string, fields api.SecurityRuleFields) error {
	fields.GroupID = groupID
	created, err := g.client.CreateSecurityRule(ctx, fields)
	if err == nil {
		g.store.Edit(groupID, func(group *api.SecurityGroup) { group.Rules = append(withoutRule(group.Rules, created.ID), created) })
	} else if cloud.Is(err, cloud.OutcomeUnknown) || ctx.Err() != nil {
		g.lost.Record(lostRule)
	}
	return err
}

func (g *group) deleteRule(ctx context.Context, groupID, id string) error {
	err := cloud.Ignore(g.client.DeleteSecurityRule(ctx, id), cloud.NotFound)
	if err == nil {
		g.refused.Store(nil)
		g.store.Edit(groupID, func(group *api.SecurityGroup) { group.Rules = withoutRule(group.Rules, id) })
	}
	return err
}

func withoutRule(rules []api.SecurityRule, id string) []api.SecurityRule {
	return slices.DeleteFunc(slices.Clone(rules), func(r api.SecurityRule) bool { return r.ID == id })
}

func (g *group) addMissing(ctx context.Context, d *desired) error {
	d = d.fitTo(g.rules())
	g.users.set(d)
	c := g.diff(d)
	// Another Service may have taken the room since the plan was made.
	return errors.Join(c.addErr, g.remember(g.add(ctx, d, c)))
}

func (g *group) add(ctx context.Context, d *desired, c diff) error {
	if c.id == "" && len(c.create) > 0 {
		if err := g.create(ctx); err != nil {
			return err
		}
		c = g.diff(d)
	}
	if c.addErr != nil {
		return g.attachments.set(ctx, c.id, c.attach, true)
	}
	for _, r := range c.defaults {
		if err := g.deleteRule(ctx, c.id, r.ID); err != nil {
			return err
		}
	}
	for _, fields := range c.create {
		if err := g.createRule(ctx, c.id, fields); err != nil {
			// Still attach the group to new members, for the rules that it has.
			return errors.Join(err, g.attachments.set(ctx, c.id, c.attach, true))
		}
	}
	return g.attachments.set(ctx, c.id, c.attach, true)
}

func (g *group) removeUnneeded(ctx context.Context, d *desired) error {
	if err := g.awaitLostCreate(); err != nil {
		return err
	}
	d = d.fitTo(g.rules())
	c := g.diff(d)
	for _, r := range c.remove {
		if err := g.deleteRule(ctx, c.id, r.ID); err != nil {
			return err
		}
		// Another Service now has this node port and has claimed the rule, so recreate it as a shared one.
		if r.uid != "" && r.claimOn == "" && d.claimedByOthers(c.rules, r.flow) {
			if err := g.createRule(ctx, c.id, r.flow.rule(clusterMark(g.cluster))); err != nil {
				return err
			}
		}
	}
	if err := g.attachments.set(ctx, c.id, c.detach, false); err != nil {
		return err
	}
	for _, id := range c.discard {
		if err := g.discard(ctx, d, id); err != nil {
			return err
		}
	}
	return nil
}

// discard detaches and deletes a group. Detaching is slow, so it checks for new rules before deleting.
func (g *group) discard(ctx context.Context, d *desired, id string) error {
	nics := portIDs(g.attachments.of(id))
	if err := g.attachments.set(ctx, id, nics, false); err != nil {
		return err
	}
	_, exists, err := g.store.Reread(ctx, id)
	if err != nil {
		return err
	}
	if exists && !slices.Contains(g.diff(d).discard, id) {
		return g.attachments.set(ctx, id, nics, true)
	}
	if err := cloud.Ignore(g.client.DeleteSecurityGroup(ctx, id), cloud.NotFound); err != nil {
		return err
	}
	g.store.Remove(id)
	g.lost.Forget(lostGroup)
	g.refused.Store(nil)
	return nil
}
