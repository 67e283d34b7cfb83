package service

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
)

func TestAPanicIsReportedAndHoldsUpNoOtherService(t *testing.T) {
	var mended atomic.Bool
	write := func(_ context.Context, name string) error {
		if name == "cursed" && !mended.Load() {
			panic("index out of range")
		}
		return nil
	}
	withController(t, 1, write, func(t *testing.T, f *fixture) {
		f.put("cursed", map[string]string{sharing: "lb"})
		f.put("bystander", map[string]string{sharing: "lb"})
		assert.True(t, f.ready("bystander"), "the only worker lives, and the lock is free")
		assert.False(t, f.ready("cursed"))
		assert.Equal(t, []string{
			"SyncLoadBalancerFailed internal error: index out of range; please report it, with the stack from the controller's log",
		}, f.warnings())

		mended.Store(true)
		f.pass(2 * time.Second)
		assert.True(t, f.ready("cursed"))
	})
}

func TestFieldReports(t *testing.T) { t.Run("unbounded-workers", testChangesMerge) }

func testChangesMerge(t *testing.T) {
	const workers, services, edits = 3, 10, 30
	withController(t, workers, takes(time.Second), func(t *testing.T, f *fixture) {
		idle := runtime.NumGoroutine()
		for edit := range edits {
			for i := range services {
				f.put(fmt.Sprint("web-", i), map[string]string{version: fmt.Sprint(edit)})
			}
			f.addNode(fmt.Sprint("node-", edit))
		}
		assert.Less(t, runtime.NumGoroutine(), idle+services, "a backlog costs no goroutines")
		f.pass(time.Minute)
		assert.Equal(t, workers, f.most)
		for i := range services {
			name := fmt.Sprint("web-", i)
			assert.Equal(t, fmt.Sprint(edits-1), f.built[name])
			assert.LessOrEqual(t, len(f.writes[name]), 2, "one write under way, and one for all the edits behind it")
		}
	})
}

func TestRunOutlastsItsWritesAndDropsTheQueue(t *testing.T) {
	slowToStop := func(ctx context.Context, _ string) error {
		<-ctx.Done()
		time.Sleep(time.Second)
		return ctx.Err()
	}
	withController(t, 1, slowToStop, func(t *testing.T, f *fixture) {
		f.put("under-way", nil)
		f.put("queued", nil)
		require.Equal(t, 1, f.writing)
		f.stop()
		assert.Zero(t, f.writing)
		assert.Empty(t, f.plans["queued"])
		assert.Empty(t, f.warnings())
	})
}

func TestServicesTakeTurnsOnALockWithoutTyingUpWorkers(t *testing.T) {
	withController(t, 2, takes(time.Second), func(t *testing.T, f *fixture) {
		began, sharers := time.Now(), []string{"a", "b", "c"}
		for _, name := range sharers {
			f.put(name, map[string]string{sharing: "lb"})
		}
		f.put("alone", map[string]string{sharing: "another"})
		f.pass(time.Minute)
		assert.Equal(t, []time.Time{began}, f.writes["alone"])
		var turns []time.Duration
		for _, name := range sharers {
			assert.True(t, f.ready(name))
			for _, at := range f.writes[name] {
				turns = append(turns, at.Sub(began))
			}
		}
		assert.ElementsMatch(t, []time.Duration{0, time.Second, 2 * time.Second}, turns)
		assert.Empty(t, f.warnings())
	})
}

func TestFailuresBackOffFromOneSecondUntilAnEdit(t *testing.T) {
	withController(t, 1, func(context.Context, string) error { return errors.New("the cloud is down") }, func(t *testing.T, f *fixture) {
		f.put("web", nil)
		f.pass(25 * time.Minute)
		tries := f.writes["web"]
		require.Greater(t, len(tries), 11)
		for i := range len(tries) - 1 {
			least, pause := min(time.Second<<i, 5*time.Minute), tries[i+1].Sub(tries[i])
			assert.GreaterOrEqual(t, pause, least)
			assert.LessOrEqual(t, pause, least+least/5)
		}
		assert.Len(t, f.warnings(), 1, "a fault that repeats is one event")

		f.put("web", map[string]string{version: "2"})
		f.pass(2 * time.Second)
		assert.Len(t, f.writes["web"], len(tries)+2, "an edit is tried at once, and again a second later")
	})
}

func TestAUserErrorWaitsForAnEditOrTheDriftCheck(t *testing.T) {
	withController(t, 1, takes(0), func(t *testing.T, f *fixture) {
		f.put("web", map[string]string{invalid: "no such flavor"})
		f.pass(driftPeriod / 2)
		assert.Len(t, f.plans["web"], 1)
		assert.Equal(t, []string{"InvalidSetting no such flavor"}, f.warnings())
		f.pass(driftPeriod)
		assert.Len(t, f.plans["web"], 2)

		f.put("web", nil)
		f.pass(time.Millisecond)
		assert.True(t, f.ready("web"))
	})
}

func TestAWaitIsAnnouncedOnce(t *testing.T) {
	write := func(context.Context, string) error {
		return &cloud.Pending{What: "the paint to dry", After: time.Second}
	}
	withController(t, 1, write, func(t *testing.T, f *fixture) {
		f.put("web", nil)
		f.pass(10 * time.Second)
		waits := 0
		for _, event := range f.client.Events.TakeTexts() {
			if event == "Normal EnsuringLoadBalancer Waiting for the paint to dry" {
				waits++
			}
		}
		assert.Equal(t, 1, waits)
		assert.False(t, f.ready("web"))
	})
}

func TestANewServiceGoesAheadOfWorkForAllServices(t *testing.T) {
	const workers, services = 6, 60
	withController(t, workers, takes(time.Second), func(t *testing.T, f *fixture) {
		for i := range services {
			f.put(fmt.Sprint("web-", i), nil)
		}
		f.pass(time.Minute)
		f.locked(func() { clear(f.built); clear(f.plans) })
		for i := range 20 {
			f.addNode(fmt.Sprint("node-", i))
			f.pass(10 * time.Millisecond)
		}
		f.pass(time.Second / 2)
		require.Equal(t, workers/2, f.writing)

		began := time.Now()
		f.put("new", nil)
		assert.Equal(t, []time.Time{began}, f.writes["new"])
		f.pass(time.Minute)
		assert.Len(t, f.built, services+1)
		assert.Len(t, f.plans["web-0"], 2, "a wave of Nodes is one sync, which plans before and after its write")
	})
}

func TestWithdrawnAddressesLeaveTheStatus(t *testing.T) {
	withController(t, 1, takes(0), func(t *testing.T, f *fixture) {
		addresses := func(annotations map[string]string) int {
			f.put("web", annotations)
			f.pass(time.Second)
			s, err := f.client.CoreV1().Services(metav1.NamespaceDefault).Get(t.Context(), "web", metav1.GetOptions{})
			require.NoError(t, err)
			return len(s.Status.LoadBalancer.Ingress)
		}
		require.Equal(t, 1, addresses(nil))
		require.Equal(t, 1, addresses(map[string]string{invalid: "a bad value"}))
		require.Zero(t, addresses(map[string]string{withdrawn: "true"}))
		require.Equal(t, 1, addresses(nil))
	})
}
