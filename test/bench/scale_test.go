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
	scale    = flag.Bool("scale", false, "run the benchmark of large clusters")
	largest  = flag.Int("nodes", 5000, "the Nodes of the larger cluster; it has a fifth as many Services, and the smaller a tenth of both")
	heapDir  = flag.String("heap", "", "a folder for a profile of the controller's heap after each phase")
	idleTime = flag.Duration("idle", 3*time.Minute, "how long to watch the idle controller; a multiple of 45 s holds whole drift checks")
)

// scaleResult holds one cluster's phases: creation, idling, a restart and the loss of a zone.
type scaleResult struct {
	nodes, services              int
	setUp, idle, restart, fanOut phase
	// clusterWrites are those of the idle phase.
	clusterWrites int
	// newcomer is how long a new Service took to serve during the fan-out.
	newcomer time.Duration
}

// phase is a stretch of a run. Its usage has the CPU time of that stretch, and the peak memory so far.
type phase struct {
	took          time.Duration
	reads, writes int
	usage         sandbox.Usage
}

func (p phase) String() string {
	return fmt.Sprintf("%s, %d reads, %d writes, CPU %s, %d MiB", seconds(p.took), p.reads, p.writes, seconds(p.usage.CPU), p.usage.PeakMemory>>20)
}

func (r scaleResult) total() (sum sandbox.Usage) {
	for _, p := range []phase{r.setUp, r.idle, r.restart, r.fanOut} {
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
	c := newLargeCluster(t, timings{*latency, *provision})
	r := scaleResult{nodes: nodes, services: nodes / 5}
	r.setUp = c.phase("set-up", func() time.Time {
		c.addNodes(r.nodes)
		c.addServices(r.services)
		return c.converge()
	})
	r.idle = c.phase("idle", func() time.Time {
		before := c.clusterWrites()
		heartbeats := c.postHeartbeats(*idleTime)
		r.clusterWrites = c.clusterWrites() - before - heartbeats
		return time.Now()
	})
	c.stop()
	r.restart = c.phase("restart", func() time.Time {
		window := time.After(restartWindow)
		c.start()
		<-window
		return time.Now()
	})
	r.fanOut = c.phase("loss of a zone", func() time.Time {
		r.newcomer = c.loseZone()
		return c.converge()
	})
	return r
}

func printScale(results []scaleResult) {
	figures := []struct {
		title string
		of    func(scaleResult) any
	}{
		{"From empty until all Services are ready", func(r scaleResult) any { return r.setUp }},
		{"Idle: cloud calls a minute", func(r scaleResult) any { return int(float64(r.idle.reads+r.idle.writes)/r.idle.took.Minutes() + 0.5) }},
		{"Idle: writes to the cloud, and to the cluster", func(r scaleResult) any { return fmt.Sprint(r.idle.writes, ", ", r.clusterWrites) }},
		{"Idle: share of a core", func(r scaleResult) any {
			return fmt.Sprintf("%.1f%%", 100*r.idle.usage.CPU.Seconds()/r.idle.took.Seconds())
		}},
		{"Restart", func(r scaleResult) any { return r.restart }},
		{"Loss of a zone", func(r scaleResult) any { return r.fanOut }},
		{"A new Service meanwhile serves after", func(r scaleResult) any { return seconds(r.newcomer) }},
		{"CPU in all", func(r scaleResult) any { return seconds(r.total().CPU) }},
		{"Peak memory", func(r scaleResult) any { return fmt.Sprint(r.total().PeakMemory>>20, " MiB") }},
	}
	heads, rows := []string{""}, make([][]any, len(figures))
	for _, r := range results {
		heads = append(heads, fmt.Sprintf("%d Nodes, %d Services", r.nodes, r.services))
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
