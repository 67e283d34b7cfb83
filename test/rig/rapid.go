package rig

import (
	"testing"

	"pgregory.net/rapid"
)

// ForRapid lets a rig, which wants a [testing.TB], report to rapid. t is the test that runs the property.
func ForRapid(rt *rapid.T, t testing.TB) testing.TB { return reporter{rt, outer{t}} }

type reporter struct {
	*rapid.T
	outer
}

// outer lies one level deeper, and so supplies only the methods that rapid lacks.
type outer struct{ testing.TB }

func (reporter) Helper() {}

// Errorf and Log bypass rapid, which prints only a failure that it can repeat. Concurrent calls may come in another order.
func (r reporter) Errorf(format string, args ...any) {
	r.outer.Logf(format, args...)
	r.T.Errorf(format, args...)
}

func (r reporter) Log(args ...any) { r.outer.Log(args...) }

func (r reporter) Name() string { return r.T.Name() }
