// Package build decides what the cloud should have for a Service. It never writes.
//
// A Service with a faulty setting is frozen: its load balancer keeps its settings. Ports still close, access still
// narrows, certificates are still renewed, and members still follow the cluster. A fault of one port freezes only that
// port. [state.Desired] holds the observed values of what is frozen, so later stages need not know.
package build

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/quota"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// Lookups answers, from caches, what the snapshot and the observed state do not.
type Lookups interface {
	Subnet(ctx context.Context, id string) (*model.Subnet, error)
	SubnetOf(ctx context.Context, vpcID string, address netip.Addr) (*model.Subnet, error)
	Zones(ctx context.Context, layers []catalog.Layer) ([][]string, error)
	Flavors(ctx context.Context, layer catalog.Layer) ([]model.Flavor, error)
	// Lookup finds the servers of the Nodes.
	LookupInSet(ctx context.Context, nodes []*cloud.Node) ([]inventory.Result, error)
	Bandwidth(ctx context.Context, id string, notBefore time.Time) (model.Bandwidth, error)
	// FindSecurityPolicy fails unless the custom security policy can be read.
	FindSecurityPolicy(ctx context.Context, id string) error
	EIPTags(ctx context.Context, id string) ([]model.Tag, error)
	WhyRefused(poolID string, member netip.AddrPort) string
}

// Quotas reserves the account's quota. [quota.Tracker] implements it.
type Quotas interface {
	Reserve(ctx context.Context, s *cloud.Snapshot, have *state.Observed, needed quota.Counts) (problems []cloud.Problem, temporary bool)
	Cancel(uid string)
	MemberRoom(ctx context.Context, have *state.Observed, ports int) (perPool int, limits state.Limits)
}

// Builder serves all Services of one project. It is safe for concurrent use.
type Builder struct {
	Lookups Lookups
	Quotas  Quotas
	Config  *config.Config
	Can     model.Capabilities
	Switch  SwitchTiming
	// FastProbeLimit is the longest that a new pool is probed fast.
	FastProbeLimit time.Duration

	// selections holds the inferred [selection] by pool id, while the settings cannot be read.
	selections sync.Map
	waits      poolWaits
}

// Options vary one build.
type Options struct {
	// ListingErr is the failure of a listing that the Service needs. It freezes the Service.
	ListingErr error
	// NoNewAddress postpones every address that the load balancer lacks.
	NoNewAddress bool
}

// Result is the desired state, and what the Service's status should say.
type Result struct {
	state.Draft
	Desired *state.Desired
	Limits  state.Limits
	Needs   Needs
	// NewAddress is set if the load balancer is to get a further address.
	NewAddress bool

	builder *builder
}

// builder holds the decisions of one build.
type builder struct {
	*Builder
	input
	Options
	Result

	frozen bool
	// keepsReplaced is set while the load balancer that a transferred one replaces must stay.
	keepsReplaced bool
	// overQuota is set if the Service has no listener, and the account has no room for any.
	overQuota bool
	// forbidden has the ids that the Service names but its namespace may not use.
	forbidden sets.Set[string]
	// aclUnusable is set if the named access list cannot be put on a listener.
	aclUnusable bool

	ports   []*port
	network network
	flavors flavors
	tls     certificates
	// sparePools has the ids of the pools that stay without a listener, during a switch of TLS to the members.
	sparePools []string
	// eip is nil for a private load balancer. It has no id if it has to be allocated.
	eip *model.EIP
	// keptEIP is the EIP that was kept for the Service, and has no mark yet.
	keptEIP *model.EIP
	// chargeMode is that of the bound EIP. It is read only if the Service states one.
	chargeMode string
	// edits is nil for a frozen Service.
	edits *cloud.Edits
}

// Build returns an error only if a look-up fails for a Service that has no load balancer yet.
func (shared *Builder) Build(ctx context.Context, s observe.Service, have *state.Observed, options Options) (*Result, error) {
	b := shared.start(s, have)
	b.Options = options
	if options.ListingErr != nil {
		if b.isNew() {
			return nil, options.ListingErr
		}
		b.frozen, b.Failure = true, options.ListingErr
	}
	b.checkExisting()
	b.matchPorts()
	b.readSecrets()
	b.listServed()
	if err := b.lookUp(ctx); err != nil {
		return nil, err
	}
	b.chooseEIP()
	b.checkPrivateNeighbours()
	if !b.isNew() || !b.frozen {
		b.describeEdits(ctx)
		b.describe()
	}
	b.Desired.Keep = b.keep()
	b.Needs = b.needs()
	b.builder = b
	return &b.Result, nil
}

// start makes the checks that need no look-up.
func (shared *Builder) start(s observe.Service, have *state.Observed) *builder {
	b := &builder{Builder: shared, input: newInput(s, have, shared.Can), forbidden: sets.New[string]()}
	b.Desired = &state.Desired{Owner: s.Owner, EnterpriseProjectID: b.enterpriseProject(), Pools: map[string]state.Pool{}}
	b.frozen = s.Spec.Invalid || s.Defaults == nil || s.Spec.Class.V == spec.DNAT && s.Spec.Class.Annotated()
	if !b.isNew() || !s.Spec.Balancer.ID.Given {
		findings, invalid := s.Spec.CheckKind(b.kind)
		b.Problems = cloud.ProblemsOf(findings)
		b.frozen = b.frozen || invalid
	}
	b.Report(have.SameNameWarnings()...)
	b.checkAddressHolder()
	b.checkCapabilities()
	b.holdWhilePublic()
	return b
}

// lookUp turns names into ids and backends into addresses. Each stage may freeze the Service for the later ones.
func (b *builder) lookUp(ctx context.Context) error {
	if len(b.lb.OwnListeners) == 0 && !b.anyPort(func(p *port) bool { return !p.Frozen }) {
		// Without a port to open, nothing else is worth creating.
		b.frozen = true
	}
	for _, stage := range []func(context.Context) error{
		b.checkTenancy, b.checkNamedKept, b.resolveKeptEIP, b.checkReferences, b.checkSecurityPolicy, b.resolveSubnets, b.checkLimits,
		b.resolveFlavors, b.resolveZones, b.resolveChargeMode, b.resolveMembers,
	} {
		err := stage(ctx)
		if err != nil && b.isNew() {
			return err
		}
		if err != nil && b.Failure == nil {
			// The build goes on, because closing a port and narrowing access need no look-up.
			b.frozen, b.Failure = true, err
			b.Warn(cloud.ReasonSyncFailed, "settings stay as they are for now: %s", cloud.Describe(err))
		}
	}
	return nil
}

// describe fills in the desired state and the Service's status.
func (b *builder) describe() {
	b.Lock = b.lb.ID
	b.recordEIP()
	if !b.isNew() {
		b.checkImmutable()
	}
	b.describeBalancer()
	b.describeEIP()
	b.describeKeptEIP()
	b.describePrivacy()
	b.describeIPGroup()
	b.Desired.Certificates = b.tls.fromSecrets
	for _, p := range b.ports {
		b.describePort(p)
	}
	b.reportSkipped()
	b.admitPods()
	b.publish()
	b.checkAnswers()
	b.describeTransfer()
}

// block reports what keeps a part of the Service from working.
func (b *builder) block(reason cloud.Reason, format string, args ...any) {
	b.Reread = true
	b.Report(cloud.Blocker(reason, format, args...))
}

func (b *builder) freeze(reason cloud.Reason, format string, args ...any) {
	b.frozen = true
	b.block(reason, format, args...)
}

func (b *builder) freezePort(p *port, reason cloud.Reason, format string, args ...any) {
	p.Frozen, b.Reread = true, true
	b.Report(cloud.Blocker(reason, format, args...).On(p.ServicePort))
}

func (b *builder) isFrozen(p *port) bool { return b.frozen || p.Frozen }
