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
	// store holds the groups with its mark. There is a second one only after a create
	// whose answer was lost together with the controller's memory.
	store  *mirror.Store[api.SecurityGroup]
	census *cache.Value[census]
	users  users
	// nodeGroups is nil for a Service's group.
	nodeGroups *nodeGroups

	// writer has room for the one step that may write.
	writer chan struct{}
	// lost holds the creates of the group and of its rules that got no answer.
	lost mirror.LostWrites
	// refused is the last write that the cloud refused for lack of a right or of room.
	refused atomic.Pointer[refusal]
}

// census is the outcome of a listing. A refusal is an outcome too, so that it is not asked for again and again.
type census struct {
	refusal error
	// owned holds the Services' groups that the listing showed, by Service UID.
	owned map[string][]api.SecurityGroup
}

// The keys of group.lost.
const lostGroup, lostRule = "group", "rule"

func newGroup(f *Firewall, cluster string, service *cloud.Owner) *group {
	g := &group{Firewall: f, cluster: cluster, service: service, writer: make(chan struct{}, 1), lost: mirror.LostWrites{Settle: f.settle}}
	g.store = mirror.NewStore(func(api.SecurityGroup) []mirror.Key { return []mirror.Key{mirror.Owned(cluster)} }, f.client.SecurityGroup)
	g.census = cache.New(g.read)
	if service == nil {
		g.nodeGroups = newNodeGroups(f.client, cluster)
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

// list returns the groups that may be this one. The cluster's listing serves a Service's group that is known.
func (g *group) list(ctx context.Context) ([]api.SecurityGroup, error) {
	if g.service == nil {
		return g.client.SecurityGroups(ctx)
	}
	c, _, _ := g.group(g.cluster).census.Peek()
	if listed := c.owned[g.service.UID]; len(listed)+len(g.known()) > 0 && g.lost.Last(lostGroup).IsZero() {
		return slices.Clone(listed), nil
	}
	return g.client.SecurityGroups(ctx)
}

func (g *group) known() []api.SecurityGroup { return g.store.Find(mirror.Owned(g.cluster)) }

func (g *group) read(ctx context.Context) (census, error) {
	listed, err := g.list(ctx)
	if cloud.Is(err, cloud.Forbidden, cloud.NotOffered) && len(g.known()) == 0 {
		return census{refusal: err}, nil
	}
	if err != nil {
		return census{}, err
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
			return census{}, err
		}
	}
	return census{owned: owned}, nil
}

// state is one group as the mirror has it. Its id is empty if there is none.
type state struct {
	id string
	// rules leaves out stock, the rules that the cloud made with the group.
	rules, stock []rule
	ports        []api.SecuredPort
}

// observe returns the group in use, and the ids of untouched doubles of it.
func (g *group) observe() (current state, doubles []string) {
	var untouched []state
	for _, known := range g.known() {
		if !g.hasMark(known.Description) {
			continue
		}
		s := state{id: known.ID, rules: readRules(known, g.cluster), ports: g.attachments.of(known.ID)}
		// Stock rules go before the group is first used, so one that looks like them later is a person's.
		if len(s.ports) == 0 && !slices.ContainsFunc(s.rules, func(r rule) bool { return !r.stockShaped() }) {
			s.rules, s.stock = nil, s.rules
			untouched = append(untouched, s)
		} else if current.id == "" {
			current = s
		}
	}
	for _, s := range untouched {
		if current.id == "" {
			current = s
		} else {
			doubles = append(doubles, s.id)
		}
	}
	return current, doubles
}

// exclusively runs write as the group's only writer, after a fresh read.
func (g *group) exclusively(write func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		// The writes of other steps go into the mirror, so those that wait together share one read.
		notBefore := time.Now()
		select {
		case g.writer <- struct{}{}:
			defer func() { <-g.writer }()
		case <-ctx.Done():
			return ctx.Err()
		}
		notBefore = slices.MaxFunc([]time.Time{notBefore, g.lost.Last(lostGroup), g.lost.Last(lostRule)}, time.Time.Compare)
		c, _, err := g.census.Get(ctx, notBefore)
		if err = errors.Join(err, c.refusal); err != nil {
			return err
		}
		return write(ctx)
	}
}

// awaitLostCreate keeps a group that a lost request may have made from being doubled or leaked.
func (g *group) awaitLostCreate() error {
	_, listed, _ := g.census.Peek()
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
	if err = g.store.Record(created, err); err != nil {
		if cloud.Is(err, cloud.OutcomeUnknown) || ctx.Err() != nil {
			g.lost.Record(lostGroup)
		}
		return err
	}
	// The reply need not show the stock rules.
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

// open makes the group, its rules and its attachments, in that order.
func (g *group) open(ctx context.Context, d *demand) error {
	d = d.fitted(g.rules())
	g.users.set(d)
	c := g.compare(d)
	// Another Service may have taken the room since the plan was made.
	return errors.Join(c.obstacle, g.remember(g.add(ctx, d, c)))
}

func (g *group) add(ctx context.Context, d *demand, c changes) error {
	if c.id == "" && len(c.create) > 0 {
		if err := g.create(ctx); err != nil {
			return err
		}
		c = g.compare(d)
	}
	if c.obstacle != nil {
		return g.attachments.set(ctx, c.id, c.attach, true)
	}
	for _, r := range c.stock {
		if err := g.deleteRule(ctx, c.id, r.ID); err != nil {
			return err
		}
	}
	for _, fields := range c.create {
		if err := g.createRule(ctx, c.id, fields); err != nil {
			// New members should still get the rules that there are.
			return errors.Join(err, g.attachments.set(ctx, c.id, c.attach, true))
		}
	}
	return g.attachments.set(ctx, c.id, c.attach, true)
}

// close removes what the Service does not need.
func (g *group) close(ctx context.Context, d *demand) error {
	if err := g.awaitLostCreate(); err != nil {
		return err
	}
	d = d.fitted(g.rules())
	c := g.compare(d)
	for _, r := range c.remove {
		if err := g.deleteRule(ctx, c.id, r.ID); err != nil {
			return err
		}
		// Kubernetes has passed the node port on to a Service that relies on this rule.
		if r.holder != "" && r.needs == "" && d.claimedByOthers(c.rules, r.opening) {
			if err := g.createRule(ctx, c.id, r.opening.rule(clusterMark(g.cluster))); err != nil {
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

// discard detaches a group and deletes it. Detaching takes a while, and a group goes with all its rules,
// so it is read once more just before that.
func (g *group) discard(ctx context.Context, d *demand, id string) error {
	var nics []string
	for _, port := range g.attachments.of(id) {
		nics = append(nics, port.ID)
	}
	if err := g.attachments.set(ctx, id, nics, false); err != nil {
		return err
	}
	_, exists, err := g.store.Reread(ctx, id)
	if err != nil {
		return err
	}
	if exists && !slices.Contains(g.compare(d).discard, id) {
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
