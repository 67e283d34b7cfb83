package bench

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// report holds the verified runs.
type report struct {
	timings
	cloud      string
	works      []work
	contenders []contender
	results    map[entry][]result
}

type entry struct{ work, contender string }

const noFigure = "-"

func (r report) add(w work, c contender, got result) {
	at := entry{w.name, c.name}
	r.results[at] = append(r.results[at], got)
}

// print writes Markdown tables, in which each figure is the median of its own column.
func (r report) print(out io.Writer) {
	fmt.Fprintf(out, "\nSimulated cloud (%s): %s a call, %s to provision. %s/%s, %d cores.\n",
		r.cloud, r.latency, r.provision, runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	var all, limited, delays, remarks, growth [][]any
	for _, w := range r.works {
		for _, c := range r.contenders {
			got := r.results[entry{w.name, c.name}]
			if len(got) == 0 {
				// It was not run, or its test has failed.
				continue
			}
			all = append(all, r.row(w, c, got))
			for _, run := range got {
				if run.remark != "" {
					remarks = append(remarks, []any{w, c, run.remark})
				}
			}
			if small := r.results[entry{w.name + tenthSuffix, c.name}]; len(small) > 0 {
				growth = append(growth, []any{w, c, ratio(took(got), took(small)), ratio(callCount(got), callCount(small)), ratio(cpu(got), cpu(small))})
			}
			if got[0].limited {
				accepted := median(got, func(r result) int { return len(r.calls) - r.refused() })
				limited = append(limited, []any{c, accepted, median(got, result.refused), seconds(atLimit(accepted)), ratio(took(got), atLimit(accepted))})
			}
			if n := len(got[0].delays); n > 0 {
				delay := func(p int) string {
					return seconds(median(got, func(r result) time.Duration { return percentile(r.delays, p) }))
				}
				delays = append(delays, []any{w, c, n, delay(50), delay(99), delay(100)})
			}
		}
	}
	printTable(out, all, "Work", "Contender", "Verified runs", "Time", "Reads", "Writes",
		"TLS connections", "Peak memory", "CPU", "Tuned peer / time", "Floor", "Time / floor")
	printTable(out, limited, "Under the limit", "Calls accepted", "Calls throttled", "The limit allows those in", "Time / that")
	printTable(out, delays, "Single changes", "Contender", "Changes", "p50", "p99", "Longest")
	printTable(out, growth, "Ten times the size", "Contender", "Time", "Calls", "CPU")
	printTable(out, remarks, "Work", "Contender", "Remark of each run")
}

func (r report) row(w work, c contender, got []result) []any {
	elapsed, speedup, floor, aboveFloor := noFigure, noFigure, noFigure, noFigure
	if w.floor != nil {
		elapsed, floor, aboveFloor = seconds(took(got)), seconds(w.floor(r.timings)), ratio(took(got), w.floor(r.timings))
		if peer := r.results[entry{w.name, tunedPeer}]; len(peer) > 0 {
			speedup = ratio(took(peer), took(got))
		}
	}
	memory := noFigure
	if peak := median(got, func(r result) int64 { return r.usage.PeakMemory }); peak > 0 {
		memory = fmt.Sprint(peak>>20, " MiB")
	}
	return []any{
		w.name + ". " + w.title, c, len(got), elapsed, median(got, result.reads), median(got, result.writes),
		median(got, func(r result) int { return r.connections }),
		memory, seconds(cpu(got)), speedup, floor, aboveFloor,
	}
}

func printTable(out io.Writer, rows [][]any, heads ...string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(out, "\n| %s |\n%s|\n", strings.Join(heads, " | "), strings.Repeat("|---", len(heads)))
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(out, "| %v ", cell)
		}
		fmt.Fprintln(out, strings.Repeat("| "+noFigure+" ", len(heads)-len(row))+"|")
	}
}

func seconds(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprint(d.Milliseconds(), " ms")
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func ratio[T int | time.Duration](a, b T) string {
	if b == 0 {
		return noFigure
	}
	return fmt.Sprintf("%.2fx", float64(a)/float64(b))
}

func took(results []result) time.Duration {
	return median(results, func(r result) time.Duration { return r.took })
}

func cpu(results []result) time.Duration {
	return median(results, func(r result) time.Duration { return r.usage.CPU })
}

func callCount(results []result) int {
	return median(results, func(r result) int { return len(r.calls) })
}

func median[T cmp.Ordered](results []result, figure func(result) T) T {
	var figures []T
	for _, r := range results {
		figures = append(figures, figure(r))
	}
	return percentile(figures, 50)
}

// percentile takes the nearest rank, so it is always a value that was measured.
func percentile[T cmp.Ordered](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}

func TestPercentileTakesTheNearestRank(t *testing.T) {
	var hundred []int
	for i := range 100 {
		hundred = append(hundred, 100-i)
	}
	require.Equal(t, []int{50, 99, 100}, []int{percentile(hundred, 50), percentile(hundred, 99), percentile(hundred, 100)})
	require.Equal(t, 5, percentile([]int{9, 1, 5}, 50))
	require.Equal(t, 7, percentile([]int{7}, 99))
}
