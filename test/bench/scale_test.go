package bench

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox"
)

var (
	scale   = flag.Bool("scale", false, "run the benchmark of large clusters")
	largest = flag.Int("nodes", 5000, "the Nodes of the larger cluster; it has a fifth as many Services, and the smaller a tenth of both")
)

// scaleResult holds one cluster's phases: creation, idling, a restart and the loss of a zone.
type scaleResult struct {
	nodes                        int
	setUp, idle, restart, fanOut result
	// newcomer is how long a new Service took to serve during the fan-out.
	newcomer time.Duration
}

func describePhase(r result) string {
	return fmt.Sprintf("%s, %d reads, %d writes, CPU %s, %d MiB", seconds(r.took), r.reads(), r.writes(), seconds(r.usage.CPU), r.usage.PeakMemory>>20)
}

func (r scaleResult) total() (sum sandbox.Usage) {
	for _, p := range []result{r.setUp, r.idle, r.restart, r.fanOut} {
		sum.CPU, sum.PeakMemory = sum.CPU+p.usage.CPU, max(sum.PeakMemory, p.usage.PeakMemory)
	}
	return sum
}

func TestScale(t *testing.T) {
	if !*scale {
		t.Skip("run it with make bench-scale")
	}
	require.GreaterOrEqual(t, *largest, 50, "-nodes")
	var results []scaleResult
	for _, nodes := range []int{*largest / 10, *largest} {
		t.Run(fmt.Sprint(nodes), func(t *testing.T) { results = append(results, runAtScale(t, nodes)) })
	}
	printScale(results)
}

func runAtScale(t *testing.T, nodes int) scaleResult {
	c := newLargeCluster(newTestEnv(t, largeSetting, hawser(), timings{*latency, *provision}))
	run := func(name string, phase func() result) (got result) {
		c.profile(fmt.Sprint(nodes, "-", name), func() { got = phase() })
		fmt.Printf("%d Nodes, %s: %s. %s\n", nodes, name, describePhase(got), got.remark)
		if *showCalls {
			fmt.Println(got.byOperation())
		}
		return got
	}
	r := scaleResult{nodes: nodes}
	r.setUp = run("set-up", func() result { return c.setUp(nodes) })
	r.idle = run("idle", c.idle)
	c.stop()
	r.restart = run("restart", func() result {
		return c.phase(func() time.Time {
			window := time.After(restartWindow)
			c.start()
			<-window
			return time.Now()
		})
	})
	r.fanOut = run("zone-loss", func() result {
		return c.phase(func() time.Time {
			r.newcomer = c.loseZone()
			return c.converge()
		})
	})
	return r
}

func printScale(results []scaleResult) {
	figures := []struct {
		title string
		of    func(scaleResult) any
	}{
		{"From empty until all Services are ready", func(r scaleResult) any { return describePhase(r.setUp) }},
		{"Idle: cloud calls a minute", func(r scaleResult) any { return int(float64(len(r.idle.calls))/r.idle.took.Minutes() + 0.5) }},
		{"Idle: share of a core", func(r scaleResult) any { return r.idle.shareOfCore() }},
		{"Idle: peak memory", func(r scaleResult) any { return fmt.Sprint(r.idle.usage.PeakMemory>>20, " MiB") }},
		{"Restart", func(r scaleResult) any { return describePhase(r.restart) }},
		{"Loss of a zone", func(r scaleResult) any { return describePhase(r.fanOut) }},
		{"A new Service meanwhile serves after", func(r scaleResult) any { return seconds(r.newcomer) }},
		{"CPU in all", func(r scaleResult) any { return seconds(r.total().CPU) }},
		{"Peak memory", func(r scaleResult) any { return fmt.Sprint(r.total().PeakMemory>>20, " MiB") }},
	}
	heads, rows := []string{""}, make([][]any, len(figures))
	for _, r := range results {
		heads = append(heads, fmt.Sprintf("%d Nodes, %d Services", r.nodes, r.nodes/nodesPerService))
	}
	for i, figure := range figures {
		rows[i] = []any{figure.title}
		for _, r := range results {
			rows[i] = append(rows[i], figure.of(r))
		}
	}
	printTable(os.Stdout, rows, heads...)
	if len(results) == 2 {
		small, large := results[0].total(), results[1].total()
		fmt.Printf("\nTen times the cluster costs %s the CPU and %.2fx the memory.\n",
			ratio(large.CPU, small.CPU), float64(large.PeakMemory)/float64(small.PeakMemory))
	}
}
