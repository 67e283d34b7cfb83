package diff

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func TestEditsOfSettings(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*state.Desired)
		want []string
	}{
		"none": {func(*state.Desired) {}, []string{}},
		"name": {
			func(d *state.Desired) { d.Balancer.Name = "shop" },
			[]string{"update load balancer lb-1 (name web -> shop)"},
		},
		"the load balancer is left alone": {func(d *state.Desired) { d.Balancer = nil }, []string{}},
		"a first EIP": {
			func(d *state.Desired) { d.EIP = &state.EIP{Existing: &model.EIP{ID: "eip", Address: "198.18.0.7"}} },
			[]string{"update public address (EIP 198.18.0.7)"},
		},
		"an EIP that must wait": {
			func(d *state.Desired) { d.EIP = &state.EIP{Existing: &model.EIP{ID: "eip"}, Unbound: true} },
			[]string{},
		},
		"idle timeout": {
			func(d *state.Desired) { d.Listeners[0].KeepaliveTimeout = 30 },
			[]string{"update listener TCP:80 (idle timeout 300 -> 30)"},
		},
		"first source ranges": {
			func(d *state.Desired) { admit(d, "192.0.2.0/24") },
			[]string{"create IP group (ranges 192.0.2.0/24)", "update listener TCP:80 (access open -> white list (new))"},
		},
		"algorithm": {
			func(d *state.Desired) { editPool(d, func(p *state.Pool) { p.Algorithm = model.SourceIP }) },
			[]string{"update pool TCP:80 (algorithm ROUND_ROBIN -> SOURCE_IP)"},
		},
		"health check": {
			func(d *state.Desired) { editPool(d, func(p *state.Pool) { p.Monitor.Port = 31000 }) },
			[]string{"update health check TCP:80 (port 0 -> 31000)"},
		},
		"no health check": {
			func(d *state.Desired) { editPool(d, func(p *state.Pool) { p.Monitor = nil }) },
			[]string{"delete health check TCP:80"},
		},
		"no port": {
			func(d *state.Desired) { d.Listeners = nil },
			[]string{"delete listener TCP:80: the Service has no such port"},
		},
		"a port that is kept": {
			func(d *state.Desired) { d.Listeners, d.Keep = nil, sets.New("listener-2") },
			[]string{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := desired(1, 2)
			c.edit(want)
			require.Equal(t, c.want, texts(converged(t, desired(1, 2)).diff(want)))
		})
	}
}

func TestMembersAreAddedBeforeAnyIsRemoved(t *testing.T) {
	const add3, add34 = "add members of TCP:80 (node-3)", "add members of TCP:80 (node-3, node-4)"
	const remove1, remove2 = "remove members of TCP:80 (node-1)", "remove members of TCP:80 (node-2)"
	firstIs := func(u state.Unwanted) func(*state.Pool) {
		return func(p *state.Pool) { p.Unwanted = map[netip.AddrPort]state.Unwanted{nodeAt(1): u} }
	}
	firstLeaves := func(p *state.Pool) { p.Members[0].Leaving = true }
	// The pool has the healthy members node-1 and node-2.
	for name, c := range map[string]struct {
		nodes   []int
		edit    func(*state.Pool)
		perPool int
		want    []string
		recheck bool
	}{
		"one is replaced":  {nodes: []int{2, 3}, want: []string{add3, remove1}},
		"all are replaced": {nodes: []int{3, 4}, want: []string{add34}, recheck: true},
		"all are replaced, and none is probed": {
			nodes: []int{3}, edit: func(p *state.Pool) { p.Monitor = nil },
			want: []string{"delete health check TCP:80", add3, "remove members of TCP:80 (node-1, node-2)"},
		},
		"a revoked port goes at once": {
			nodes: []int{3}, edit: firstIs(state.Unwanted{PortRevoked: true}),
			want: []string{add3, remove1}, recheck: true,
		},
		"a full pool drops the dead first": {
			nodes: []int{2, 3}, edit: firstIs(state.Unwanted{Gone: true}), perPool: 2,
			want: []string{remove1, add3},
		},
		"a full pool makes room": {nodes: []int{1, 3}, perPool: 2, want: []string{remove2}},
		"a terminating pod is drained": {
			nodes: []int{1, 2}, edit: firstLeaves,
			want: []string{"update members of TCP:80 (node-1 to weight 0)"},
		},
		"the last pod is not drained": {nodes: []int{1}, edit: firstLeaves, want: []string{remove2}},
		"no backend can be added":     {edit: func(p *state.Pool) { p.KeepUnwanted = true }, want: []string{}},
		"the backends are not known":  {edit: func(p *state.Pool) { p.MembersUnknown = true }, want: []string{}},
		"weights are left as they are": {
			nodes: []int{1, 2}, edit: func(p *state.Pool) { p.Members[0].Weight, p.KeepWeights = 5, true },
			want: []string{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := desired(c.nodes...)
			if c.edit != nil {
				editPool(want, c.edit)
			}
			var draft state.Draft
			changes := Diff(&converged(t, desired(1, 2)).Observed, want, state.Limits{PerPool: c.perPool, Free: -1}, &draft)
			require.Equal(t, c.want, texts(changes))
			require.Equal(t, c.recheck, draft.Recheck)
		})
	}
}

func TestAPortClosesBeforeTheRangesWiden(t *testing.T) {
	before := desired(1)
	addPort(before, model.TCP, 22, 1)
	admit(before, "192.0.2.0/24", "198.51.100.0/24")
	want := desired(1)
	admit(want, "192.0.2.0/24", "203.0.113.0/24")

	changes := converged(t, before).diff(want)
	require.Equal(t, []string{
		"delete listener TCP:22: the Service has no such port",
		"update IP group (ranges 192.0.2.0/24, 198.51.100.0/24 -> 192.0.2.0/24, 203.0.113.0/24)",
	}, texts(changes))
	update := changes[1].Write.(*UpdateIPGroup)
	require.Equal(t, []cloud.StepID{changes[0].ID}, update.After)
	require.Equal(t, []model.IPEntry{{IP: "192.0.2.0/24"}}, update.Narrowed, "narrowing must not wait for the port to close")
}

func TestRangesThatMayOnlyNarrowAdmitNobodyNew(t *testing.T) {
	before, want := desired(1), desired(1)
	admit(before, "10.1.0.0/16", "192.0.2.0/24")
	admit(want, "10.0.0.0/8", "203.0.113.0/24")
	want.IPGroup.OnlyNarrow = true
	require.Equal(t, []string{"update IP group (ranges 10.1.0.0/16, 192.0.2.0/24 -> 10.1.0.0/16)"}, texts(converged(t, before).diff(want)))
}

func TestAListenerIsReplacedOnlyOnceItsSuccessorCanOpen(t *testing.T) {
	before, want := desired(1), desired(1)
	addPort(before, model.TCP, 443, 1)
	addHTTPS(want, "first")
	admit(want, "192.0.2.0/24")
	want.Balancer.Flavors.L7 = "flavor"

	deletion := model.Find(converged(t, before).diff(want), func(c Change) bool { return c.Verb == cloud.Delete })
	require.Equal(t, "delete listener TCP:443: the port becomes HTTPS", deletion.String())
	require.ElementsMatch(t, []cloud.StepID{IPGroupStep(""), uploadStep("web-tls"), updateBalancerStep}, deletion.Needs)
}

func TestARenewedCertificateIsUploadedBesideTheOldOne(t *testing.T) {
	before, want := desired(1), desired(1)
	addHTTPS(before, "first")
	addHTTPS(want, "second")
	c := converged(t, before)

	changes := c.diff(want)
	require.Equal(t, []string{"create certificate (Secret web-tls)", "update listener HTTPS:443 (certificate certificate-2 -> (new))"}, texts(changes))
	c.apply(changes)
	require.Equal(t, []string{"delete certificate certificate-2"}, texts(c.diff(want)))
}

func TestAPoolThatHasLostItsListenerIsUsedAgain(t *testing.T) {
	c := converged(t, desired(1))
	c.Balancer().OwnListeners = nil
	require.Equal(t, []string{"create listener TCP:80", "update listener TCP:80 (pool pool-3)"}, texts(c.diff(desired(1))))
}
