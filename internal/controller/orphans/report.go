package orphans

import (
	"fmt"
	"io"
	"strings"
)

// Report is the output of `hawser orphans -o json`.
type Report struct {
	ClusterID string   `json:"clusterID"`
	Orphans   []Orphan `json:"orphans"`
}

// WriteText prints the report for people.
func (r Report) WriteText(out io.Writer) error {
	var b strings.Builder
	for _, o := range r.Orphans {
		fmt.Fprintf(&b, "Service %s\n", &o)
		for _, h := range o.Resources {
			fmt.Fprintf(&b, "  %s %s", h.Kind, h.ID)
			for _, address := range h.Addresses {
				fmt.Fprintf(&b, " %s", address)
			}
			b.WriteString("\n")
		}
		for _, step := range o.Done {
			fmt.Fprintf(&b, "  done: %s\n", step)
		}
		if o.Spared != "" {
			fmt.Fprintf(&b, "  spared: %s\n", o.Spared)
		}
		if o.Despite != "" {
			fmt.Fprintf(&b, "  warning: %s\n", o.Despite)
		}
		if o.Error != "" {
			fmt.Fprintf(&b, "  failed: %s\n", o.Error)
		}
		b.WriteString("\n")
	}
	fmt.Fprintf(&b, "Services of cluster %s that are gone and left resources: %d.\n", r.ClusterID, len(r.Orphans))
	_, err := io.WriteString(out, b.String())
	return err
}
