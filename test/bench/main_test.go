// Package bench measures how long the real binary takes, and what it costs in cloud calls, on a real control
// plane and a simulated cloud. docs/reference/performance.md gives the method. Without -measure, only calls are counted.
package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/test/e2e/harness"
)

var (
	measure        = flag.Bool("measure", false, "run the benchmark")
	cloudName      = flag.String("cloud", "huawei", "the simulated cloud: huawei or oci")
	runs           = flag.Int("runs", 3, "how often each contender does each work; the median is reported")
	latency        = flag.Duration("latency", 50*time.Millisecond, "how long the cloud takes over a call")
	provision      = flag.Duration("provision", 2*time.Second, "how long the cloud takes to provision a load balancer, and on OCI to change one")
	workNames      = flag.String("works", "", "the works to run, with commas (default all)")
	contenderNames = flag.String("contenders", "", "the contenders to run, with commas (default hawser, and with HAWSER_PEER also peer and tuned)")
	showCalls      = flag.Bool("calls", false, "print each run's calls by operation, and their timeline")
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestBenchmark(t *testing.T) {
	if !*measure {
		t.Skip("run it with make bench")
	}
	require.Positive(t, *runs, "-runs")
	suites, err := choose([]suite{huaweiSuite(), ociSuite()}, *cloudName)
	require.NoError(t, err, "-cloud")
	require.Len(t, suites, 1, "-cloud")
	on := suites[0]
	require.Equal(t, os.Getenv("HAWSER_PEER"), on.peer, "HAWSER_PEER must name the controller of the cloud %s", on)
	works, err := choose(on.works(), *workNames)
	require.NoError(t, err, "-works")
	contenders, err := choose(on.contenders(), *contenderNames)
	require.NoError(t, err, "-contenders: peer and tuned need HAWSER_PEER")
	if slices.ContainsFunc(contenders, func(c contender) bool { return c.InCluster }) && !harness.Isolate(t, os.Stdout) {
		return
	}
	r := report{cloud: on.name, timings: timings{*latency, *provision}, works: works, contenders: contenders, results: map[entry][]result{}}
	// Contenders take turns, so that a slow spell of the machine does not fall on one alone.
	for run := range *runs {
		for _, s := range on.series {
			if s = s.through(works); len(s.works) == 0 {
				continue
			}
			for _, c := range contenders {
				if s.compared || !c.InCluster {
					t.Run(fmt.Sprintf("%s/%s/%d", s.works[0], c, run+1), func(t *testing.T) { perform(t, s, c, r) })
				}
			}
		}
	}
	r.print(os.Stdout)
}

// perform enters into the report each work that ends as it should.
func perform(t *testing.T, s series, c contender, r report) {
	on := newTestEnv(t, s.setting, c, r.timings)
	for _, w := range s.works {
		var got result
		on.profile(w.name, func() { got = w.run(on) })
		r.add(w, c, got)
		fmt.Printf("%s, %s: %s\n", w, c, got)
		if *showCalls {
			got.printCalls(os.Stdout)
		}
	}
}

// choose returns the items that a list with commas names, or all for an empty list.
func choose[T fmt.Stringer](all []T, list string) (chosen []T, _ error) {
	if list == "" {
		return all, nil
	}
	names := strings.Split(list, ",")
	for _, item := range all {
		if slices.Contains(names, item.String()) {
			chosen = append(chosen, item)
		}
	}
	if len(chosen) != len(names) {
		return nil, fmt.Errorf("%q must name some of %v, each once", list, all)
	}
	return chosen, nil
}
