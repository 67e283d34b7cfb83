package diff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomDesired(r *rand.Rand, dedicated bool) *state.Desired {
	want := desired()
	want.Listeners, want.Pools = nil, map[string]state.Pool{}
	want.Balancer.Dedicated, want.Balancer.Name = dedicated, oneOf(r, "web", "shop")
	want.Balancer.Flavors.L7 = oneOf(r, "", "flavor")
	want.EIP = oneOf(r, nil, &state.EIP{}, &state.EIP{Existing: &model.EIP{ID: "named", Address: "198.18.0.7"}})
	want.Certificates = []state.Certificate{{Secret: "a", Digest: oneOf(r, "a1", "a2")}, {Secret: "b", Digest: oneOf(r, "b1", "b2")}}
	for _, port := range r.Perm(3)[:r.IntN(4)] {
		l := addPort(want, oneOf(r, model.TCP, model.UDP, model.HTTP, model.HTTPS), 80+port, r.Perm(5)[:r.IntN(4)]...)
		l.KeepaliveTimeout = oneOf(r, 60, 300)
		if l.Speaks().IsHTTP() {
			l.Headers = oneOf(r, model.Headers{}, model.Headers{Host: true, Port: true}, model.Headers{Port: true, RealIP: true})
		}
		if l.Speaks().EndsTLS() {
			l.TLS.Default.Secret, l.TLS.ClientCAID = "a", oneOf(r, "", "authority")
			l.TLS.SNI = oneOf(r, nil, []state.CertificateRef{{Secret: "b"}, {ID: "named"}})
		}
		pool := want.Pools[l.Pool]
		pool.Algorithm = oneOf(r, "ROUND_ROBIN", model.SourceIP)
		pool.Stickiness = oneOf(r, model.Stickiness{}, model.Stickiness{Type: model.SourceIP, Minutes: 5})
		pool.Drain = oneOf(r, model.Drain{}, model.Drain{Enabled: true, Seconds: 30})
		pool.Monitor = oneOf(r, nil, pool.Monitor, &model.Monitor{Enabled: true, Type: "HTTP", Port: 31000, Path: "/healthz"})
		for i := range pool.Members {
			pool.Members[i].Weight = oneOf(r, 1, 2)
		}
		want.Pools[l.Pool] = pool
	}
	if ranges := oneOf(r, nil, []string{"10.0.0.0/8"}, []string{"10.1.0.0/16", "192.0.2.7/32"}); ranges != nil {
		admit(want, ranges...)
	}
	return want
}

func TestApplyingADiffLeavesNoDiff(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		c, dedicated := &fakeCloud{t: t}, oneOf(r, true, false)
		for range 3 {
			want := randomDesired(r, dedicated)
			// Package release deletes the certificates that a plan takes off the listeners.
			want.Keep = sets.New(model.IDs(c.Certificates)...)
			c.applyChecked(seed, want)
			require.Empty(t, texts(c.diff(want)), "seed %d", seed)

			// Members that are replaced stay until a successor is healthy.
			c.passHealthChecks()
			c.applyChecked(seed, want)
			require.Empty(t, texts(c.diff(want)), "seed %d", seed)
			require.Equal(t, wantedMembers(want), c.members(), "seed %d", seed)
		}
	}
}

// applyChecked requires that a step needs only earlier steps, and that none empties a pool that should have members.
func (c *fakeCloud) applyChecked(seed uint64, want *state.Desired) {
	changes, wanted := c.diff(want), wantedMembers(want)
	c.apply(nil)
	for i, change := range changes {
		for _, need := range change.Needs {
			require.False(c.t, slices.ContainsFunc(changes[i:], func(later Change) bool { return later.ID == need }), "seed %d: %s", seed, change)
		}
		c.applyOne(change)
		if port, isMembers := strings.CutPrefix(change.Resource, "members of "); isMembers && len(wanted[port]) > 0 {
			require.NotEmpty(c.t, c.members()[port], "seed %d: %s", seed, change)
		}
	}
}

// members lists each port's members with their weights.
func (c *fakeCloud) members() map[string][]string {
	ports := map[string][]string{}
	for _, l := range c.Listeners() {
		members := model.ByID(c.Pools, l.PoolID)
		if members != nil {
			ports[l.Label()] = model.Distinct(model.Texts(members.Members, func(m model.Member) string { return fmt.Sprint(m.At(), m.Weight) }))
		}
	}
	return ports
}

func wantedMembers(want *state.Desired) map[string][]string {
	ports := map[string][]string{}
	for key, pool := range want.Pools {
		ports[key] = model.Distinct(model.Texts(pool.Members, func(m state.Member) string { return fmt.Sprint(m.At, m.Weight) }))
	}
	return ports
}
