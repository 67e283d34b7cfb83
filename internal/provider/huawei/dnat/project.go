package dnat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
)

const (
	active = "ACTIVE"
	// lateWrite is how long after its caller has given up a write may still take effect.
	lateWrite = 5 * time.Minute
)

// project mirrors the rules of all gateways, so that a Service's are found whatever its annotations say.
type project struct {
	api   *api.NAT
	can   model.Capabilities
	rules *mirror.Store[api.DNATRule]
	// listing fills rules. Its value is the cloud's refusal, if the credentials or the cloud have no NAT.
	listing  *cache.Value[error]
	gateways *cache.Value[[]api.NATGateway]
	eips     *cache.Value[[]model.EIP]
	// replacing has the ids of rules whose deletion for a replacement was sent. One that got no answer may still take effect.
	replacing *utilcache.Expiring
	// awaited has, by id, the time since which a plan has been waiting for a busy rule.
	awaited  *utilcache.Expiring
	reserved *reservations

	mu sync.Mutex
	// toRecreate holds, by Service UID, rules that were deleted for replacement. Meanwhile nothing in the cloud
	// records them, and the Service's settings may be invalid.
	toRecreate map[string][]api.DNATRule
	// adopted holds, by Service UID, the ids of adopted rules that have no mark.
	adopted map[string][]string
	// queues is keyed by the gateway's id.
	queues map[string]*writeQueue
}

func newProject(client *api.Client) *project {
	nat := api.NewNAT(client)
	p := &project{
		api: nat, can: client.Capabilities(), gateways: cache.New(nat.Gateways), eips: cache.New(client.EIPs),
		toRecreate: map[string][]api.DNATRule{}, adopted: map[string][]string{}, replacing: utilcache.NewExpiring(),
		queues: map[string]*writeQueue{}, awaited: utilcache.NewExpiring(),
	}
	p.rules = mirror.NewStore(func(r api.DNATRule) []mirror.Key {
		keys := []mirror.Key{mirror.Under(r.GatewayID), mirror.Under(r.EIPID), mirror.Under(r.PortID), addressKey(r.Address)}
		if owner, ok := ownerOf(r.Description); ok {
			keys = append(keys, mirror.Owned(owner.UID), serviceKey(owner))
		}
		if former := transferOf(r.Description).From; former != "" {
			keys = append(keys, formerKey(former))
		}
		return keys
	}, nat.Rule)
	p.reserved = &reservations{rules: p.rules, byUID: map[string]reservation{}}
	p.listing = cache.New(func(ctx context.Context) (refusal, err error) {
		started := time.Now()
		rules, err := nat.Rules(ctx)
		if err != nil {
			err = fmt.Errorf("listing DNAT rules: %w", err)
			return err, cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered)
		}
		return nil, mirror.IgnoreUnreadable(p.rules.Merge(ctx, "", rules, started))
	})
	return p
}

func (p *project) list(ctx context.Context, notBefore time.Time) (time.Time, error) {
	if refusal, _, _ := p.listing.Peek(); refusal != nil {
		// The permission may have been given since.
		notBefore = time.Now()
	}
	refusal, listed, err := p.listing.Get(ctx, notBefore)
	return listed, cmp.Or(err, refusal)
}

// owned alone decides which rules are a Service's.
func (p *project) owned(uid string) []api.DNATRule {
	return append(p.rules.Find(mirror.Owned(uid)), p.adoptedRules(uid)...)
}

func (p *project) reread(ctx context.Context, uid string, stale func(api.DNATRule) bool) error {
	for _, rule := range p.owned(uid) {
		if !stale(rule) {
			continue
		}
		if _, _, err := p.rules.Reread(ctx, rule.ID); err != nil {
			return fmt.Errorf("reading DNAT rule %s: %w", rule.ID, err)
		}
	}
	return p.rules.Confirm(ctx, mirror.Owned(uid))
}

func (p *project) toRecreateFor(uid string) []api.DNATRule {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.toRecreate[uid])
}

func (p *project) toRecreateForOthers(uid string) (rules []api.DNATRule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for other, theirs := range p.toRecreate {
		if other != uid {
			rules = append(rules, theirs...)
		}
	}
	return rules
}

func (p *project) setToRecreate(uid string, toRecreate []api.DNATRule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	setOrDelete(p.toRecreate, uid, toRecreate)
}

func setOrDelete[T any](m map[string][]T, uid string, items []T) {
	m[uid] = items
	if len(items) == 0 {
		delete(m, uid)
	}
}

func (p *project) write(ctx context.Context, w write) error {
	p.mu.Lock()
	if p.queues[w.gatewayID] == nil {
		p.queues[w.gatewayID] = newWriteQueue()
	}
	queue := p.queues[w.gatewayID]
	p.mu.Unlock()
	return queue.do(ctx, w)
}

func (p *project) create(ctx context.Context, fields api.DNATFields) error {
	return p.write(ctx, write{gatewayID: fields.GatewayID, send: func() error { return p.rules.Record(p.api.CreateRule(ctx, fields)) }})
}

// update reads the rule first. The call replaces the whole rule, and would undo a transfer that the cache lacks.
func (p *project) update(ctx context.Context, planned api.DNATRule, fields api.DNATFields) error {
	unchanged := func() (bool, error) {
		latest, exists, err := p.rules.Reread(ctx, planned.ID)
		if err == nil && (!exists || latest.Description != planned.Description || busy(latest)) {
			err = &cloud.Pending{What: "a new plan, since DNAT rule " + planned.ID + " has changed", After: pollInterval}
		}
		return err == nil, err
	}
	return p.write(ctx, write{gatewayID: planned.GatewayID, check: unchanged, send: func() error {
		err := p.rules.Record(p.api.UpdateRule(ctx, planned.ID, fields))
		if cloud.Is(err, cloud.NotOffered) {
			return &cloud.Pending{What: "the rule to be replaced, since this cloud cannot change one"}
		}
		return err
	}})
}

// delete is the only way to delete a rule. It reads the rule first, because its mark may have changed since the plan was made.
func (p *project) delete(ctx context.Context, owner cloud.Owner, planned api.DNATRule) error {
	sent := false
	err := p.write(ctx, write{
		gatewayID: planned.GatewayID,
		check:     func() (bool, error) { return p.mayDelete(ctx, owner, planned) },
		send: func() error {
			sent = true
			return cloud.Ignore(p.api.DeleteRule(ctx, planned.GatewayID, planned.ID), cloud.NotFound)
		},
	})
	if err != nil || !sent {
		return err
	}
	// The rule holds its ports until it has gone.
	_, exists, err := p.rules.Reread(ctx, planned.ID)
	if err != nil {
		return err
	}
	if exists {
		return &cloud.Pending{What: "DNAT rule " + planned.ID + " to go", After: pollInterval}
	}
	p.rules.Remove(planned.ID)
	return nil
}

// mayDelete is false without an error if the rule is gone.
func (p *project) mayDelete(ctx context.Context, owner cloud.Owner, planned api.DNATRule) (bool, error) {
	latest, exists, err := p.rules.Reread(ctx, planned.ID)
	if err != nil || !exists {
		return false, err
	}
	holder, marked := ownerOf(latest.Description)
	// An adopted rule has no mark, so its description must be unchanged.
	stillAdopted := latest.Description == planned.Description &&
		slices.ContainsFunc(p.adoptedRules(owner.UID), func(r api.DNATRule) bool { return r.ID == latest.ID })
	if !stillAdopted && (!marked || holder.UID != owner.UID) {
		return false, fmt.Errorf("DNAT rule %s no longer has the mark of the Service %s, and is left alone", latest.ID, owner)
	}
	return true, nil
}
