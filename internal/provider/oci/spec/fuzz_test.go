package spec

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/setting"
)

// requireUsable checks what the planner relies on, also when a setting is invalid.
func requireUsable(t *testing.T, s *Spec) {
	t.Helper()
	require.Contains(t, api.Kinds, s.Kind)
	require.Len(t, s.Ports, 2)
	require.Positive(t, s.Backends.Limit)
	require.NotEmpty(t, s.Backends.Policy)
	require.NotEmpty(t, s.Access.Mode)
	for _, port := range s.Ports {
		p := s.Backends.ProbeOf(port)
		require.True(t, p.Port > 0 && p.Retries > 0 && p.Timeout > 0 && p.Interval >= 1000 && (p.Path == "") == (p.Protocol == TCP), "%+v", p)
		require.True(t, s.Kind == api.LB || port.Listener == TCP && !port.TLS, "%+v", port)
		require.True(t, port.Listener != GRPC || setting.HasError(s.Findings) || len(port.Errors) > 0 ||
			port.TLS && s.Listeners.Front.On(), "%+v", port)
	}
	for _, secret := range s.Secrets() {
		require.Regexp(t, `^shop/[^/]+$`, secret, "no namespace shares its Secrets")
	}
	if shape, why := s.Balancer.ShapeFrom(api.Shape{}); why == "" && shape.ShapeName == api.Flexible {
		require.True(t, 10 <= shape.Bandwidth.Min && shape.Bandwidth.Min <= shape.Bandwidth.Max && shape.Bandwidth.Max <= 8000, "%+v", shape.Bandwidth)
	}
	for _, f := range s.Findings {
		require.True(t, f.Key != "" && f.Message != "", "%+v", f)
	}
}

func FuzzAnnotations(f *testing.F) {
	keys, bases := Table.Keys(), []edit{nil, all(flexible, secure, inNSG), all(asNLB, local)}
	for _, a := range annotations {
		i, base := slices.Index(keys, a.lb), 1
		if a.lb == "" {
			i, base = slices.Index(keys, a.nlb), 2
		}
		for _, value := range slices.Concat(slices.Sorted(maps.Keys(a.values)), a.refused) {
			f.Add(uint8(base), uint8(i), value, uint8(i+1), "on")
		}
	}
	f.Fuzz(func(t *testing.T, base, i uint8, first string, j uint8, second string) {
		requireUsable(t, parse(bases[int(base)%len(bases)], with(keyB+second, first, keys[int(j)%len(keys)], second, keys[int(i)%len(keys)], first)))
	})
}
