package dnat

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
)

const (
	active = "ACTIVE"
	// pause is how long a Service waits, without a worker, before it looks at a pending rule again.
	pause = 500 * time.Millisecond
)

// project mirrors the rules of all gateways, so that a Service's are found whatever its annotations say.
type project struct {
	api   *api.NAT
	rules *mirror.Store[api.DNATRule]
	// census fills rules. Its value is the cloud's refusal, if the key or the cloud has no NAT.
	census   *cache.Value[error]
	gateways *cache.Value[[]api.NATGateway]
	eips     *cache.Value[[]model.EIP]

	mu sync.Mutex
	// gaps holds, by Service UID, rules that were deleted only to be made again. Until then nothing in
	// the cloud records them, and the Service's settings may be in no state to.
	gaps map[string][]api.DNATRule
	// claims holds, by Service UID, the ids of adopted rules that have no mark.
	claims map[string][]string
}

func newProject(client *api.Client) *project {
	nat := api.NewNAT(client)
	p := &project{api: nat, gateways: cache.New(nat.Gateways), eips: cache.New(client.EIPs), gaps: map[string][]api.DNATRule{}, claims: map[string][]string{}}
	p.rules = mirror.NewStore(func(r api.DNATRule) []mirror.Key {
		keys := []mirror.Key{mirror.Under(r.EIPID), mirror.Under(r.PortID), addressKey(r.Address)}
		if owner, ok := ownerOf(r.Description); ok {
			keys = append(keys, mirror.Owned(owner.UID), serviceKey(owner))
		}
		return keys
	}, nat.Rule)
	p.census = cache.New(func(ctx context.Context) (refusal, err error) {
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

// list makes the mirror at least as young as notBefore, and returns its age.
func (p *project) list(ctx context.Context, notBefore time.Time) (time.Time, error) {
	if refusal, _, _ := p.census.Peek(); refusal != nil {
		// The permission may have been given since.
		notBefore = time.Now()
	}
	refusal, listed, err := p.census.Get(ctx, notBefore)
	if err != nil {
		return listed, err
	}
	return listed, refusal
}

// owned returns the rules that are the Service's. It alone decides that.
func (p *project) owned(uid string) []api.DNATRule {
	return append(p.rules.Find(mirror.Owned(uid)), p.claimed(uid)...)
}

// reread refreshes those of a Service's rules that pass the test, or that the last listing left in doubt.
func (p *project) reread(ctx context.Context, uid string, test func(api.DNATRule) bool) error {
	for _, rule := range p.owned(uid) {
		if !test(rule) {
			continue
		}
		if _, _, err := p.rules.Reread(ctx, rule.ID); err != nil {
			return fmt.Errorf("reading DNAT rule %s: %w", rule.ID, err)
		}
	}
	return p.rules.Confirm(ctx, mirror.Owned(uid))
}

func (p *project) gapsOf(uid string) []api.DNATRule {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.gaps[uid])
}

func (p *project) setGaps(uid string, gaps []api.DNATRule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gaps[uid] = gaps; len(gaps) == 0 {
		delete(p.gaps, uid)
	}
}

func (p *project) update(ctx context.Context, id string, fields api.DNATFields) error {
	err := p.rules.Record(p.api.UpdateRule(ctx, id, fields))
	if cloud.Is(err, cloud.NotOffered) {
		return &cloud.Pending{What: "the rule to be replaced, since this cloud cannot change one"}
	}
	return err
}

// delete succeeds only once the rule has gone, since it holds its ports until then.
func (p *project) delete(ctx context.Context, rule api.DNATRule) error {
	if err := cloud.Ignore(p.api.DeleteRule(ctx, rule.GatewayID, rule.ID), cloud.NotFound); err != nil {
		return err
	}
	_, exists, err := p.rules.Reread(ctx, rule.ID)
	if err != nil {
		return err
	}
	if exists {
		return &cloud.Pending{What: "DNAT rule " + rule.ID + " to go", After: pause}
	}
	p.rules.Remove(rule.ID)
	return nil
}

func busy(rule api.DNATRule) bool { return strings.HasPrefix(rule.Status, "PENDING_") }
