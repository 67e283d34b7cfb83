package check

import (
	"fmt"
	"io"
	"path"
	"text/tabwriter"

	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/internal/setting/textfile"
)

// WriteText prints the report for people.
func (r Report) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	counts := map[setting.Severity]int{}
	for _, o := range r.Objects {
		title := o.Kind + " " + o.File
		if o.Name != "" {
			title = fmt.Sprintf("%s %s (%s)", o.Kind, path.Join(o.Namespace, o.Name), o.File)
		}
		if o.Skipped != "" {
			title += ": skipped, " + o.Skipped
		}
		fmt.Fprintln(w, textfile.OneLine(title))
		for _, f := range o.Findings {
			counts[f.Severity]++
			fmt.Fprintf(w, "  %s: %s\n", f.Severity, textfile.OneLine(f.String()))
		}
		for _, s := range o.Settings {
			fmt.Fprintf(w, "  %s\t%s\t%s\n", textfile.OneLine(s.Key), s.Source, textfile.OneLine(s.Value))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "Objects: %d. Errors: %d. Warnings: %d.\n", len(r.Objects), counts[setting.Error], counts[setting.Warning])
	return w.Flush()
}
