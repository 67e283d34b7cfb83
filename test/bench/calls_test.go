package bench

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"hawser.io/hawser/sandbox/calls"
)

// burst is calls with the same operation and status.
type burst struct {
	label       string
	calls       int
	first, last time.Duration
}

// bursts groups the calls in the order of their beginning. A pause longer than gap starts a new group.
func (r result) bursts(gap time.Duration) (all []*burst) {
	open := map[string]*burst{}
	for _, call := range r.calls {
		at, name := call.Time.Sub(r.began), label(call)
		b := open[name]
		if b == nil || at-b.last > gap {
			b = &burst{label: name, first: at}
			open[name], all = b, append(all, b)
		}
		b.calls, b.last = b.calls+1, at
	}
	return all
}

func label(call calls.Call) string {
	return fmt.Sprint(call.Service, " ", call.Operation, " ", call.Status)
}

// byOperation lists the number of calls of each operation and status.
func (r result) byOperation() string {
	counts := map[string]int{}
	for _, call := range r.calls {
		counts[label(call)]++
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "%6d  %s\n", counts[name], name)
	}
	return text.String()
}

func (r result) printCalls(out io.Writer) {
	fmt.Fprintf(out, "\n%s\nThe cluster had the whole work after %s.\n", r.byOperation(), seconds(r.asked))
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(columns, "first\tlast\tcalls\t")
	for _, b := range r.bursts(100 * time.Millisecond) {
		fmt.Fprintf(columns, "%.3f\t%.3f\t%d\t  %s\n", b.first.Seconds(), b.last.Seconds(), b.calls, b.label)
	}
	columns.Flush()
	fmt.Fprintln(out)
}
