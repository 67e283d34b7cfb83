package chaos

import (
	"flag"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"testing"

	"pgregory.net/rapid"

	"hawser.io/hawser/test/rig"
)

func TestMain(m *testing.M) {
	// The heap is tiny and short-lived, so the default would spend a third of the run collecting it.
	debug.SetGCPercent(400)
	// A run without -rapid.seed tries the same histories every time.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestRandomHistoriesKeepThePromises(t *testing.T) {
	const fewestSteps, mostSteps = 36, 38
	for name, platforms := range providers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rapid.Check(t, func(rt *rapid.T) {
				seed := rapid.Uint64().Draw(rt, "seed")
				// Each step seeds its own choices, since rapid favours small numbers and the actions should be evenly
				// spread. An idle step lets a failing history shrink to the steps that matter.
				steps := rapid.SliceOfN(rapid.Uint64(), fewestSteps, mostSteps).Draw(rt, "steps")
				rapid.SyncTest(rt, func(rt *rapid.T) { play(rig.ForRapid(rt, t), platforms, seed, steps) })
			})
		})
	}
}

const idle = 0

func play(t testing.TB, platforms []platform, seed uint64, steps []uint64) {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 0))}
	h.world = newWorld(t, pick(h, platforms...), h)
	h.crowded, h.concurrent = h.oneIn(2), !h.oneIn(3)
	h.note("%s, with IPv6: %t, with shut nodes: %t, with open nodes: %t", h.platform.name, h.dualStack, h.shutNodes, h.openNodes)
	h.createService()
	for i, step := range steps {
		if step != idle {
			h.Rand = rand.New(rand.NewPCG(seed+uint64(i), step))
			h.step()
		}
	}
	h.comeToRest()
	// Half of the histories end with their mistakes, since these must not hold up a deletion.
	if h.oneIn(2) && h.correctAll() {
		h.comeToRest()
	}
	h.end()
}
