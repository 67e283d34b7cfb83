package orphans

import (
	"fmt"
	"io"
	"strings"

	"hawser.io/hawser/internal/cloud"
)

// WriteText prints the report for people.
func (r *Report) WriteText(out io.Writer) error {
	var b strings.Builder
	if r.ClusterError != "" {
		fmt.Fprintf(&b, "No cluster answers, so this rests on the cloud alone: %s\n\n", r.ClusterError)
	}
	for _, o := range r.Orphans {
		o.writeText(&b)
	}
	for _, l := range r.Leftovers {
		l.writeText(&b)
	}
	if len(r.Leftovers) > 0 {
		b.WriteString("\n")
	}
	r.writeMachines(&b)
	for _, u := range r.Unlisted {
		fmt.Fprintf(&b, "Not searched: %s: %s\n", u.Kind, u.Error)
	}
	if r.ClusterID != "" {
		r.writeSummary(&b)
	}
	if len(r.Orphans)+len(r.Leftovers) == 0 && !r.marked {
		r.writeOtherClusters(&b)
	}
	_, err := io.WriteString(out, b.String())
	return err
}

func (o *Orphan) writeText(b *strings.Builder) {
	fmt.Fprintf(b, "Service %s\n", o)
	for _, h := range o.Resources {
		fmt.Fprintf(b, "  %s %s", h.Kind, h.ID)
		for _, address := range h.Addresses {
			fmt.Fprintf(b, " %s", address)
		}
		b.WriteString("\n")
	}
	for _, step := range o.Done {
		writeNote(b, "done", step)
	}
	writeNote(b, "spared", o.KeepReason)
	writeNote(b, "warning", o.Despite)
	writeNote(b, "failed", o.Error)
	b.WriteString("\n")
}

func (l *Leftover) writeText(b *strings.Builder) {
	fmt.Fprintf(b, "%s %s", l.Kind, l.ID)
	if l.Server != "" {
		fmt.Fprintf(b, ", server %s", l.Server)
	}
	if l.Node != "" {
		fmt.Fprintf(b, ", Node %s", l.Node)
	}
	if l.Detail != "" {
		fmt.Fprintf(b, ": %s", l.Detail)
	}
	b.WriteString("\n")
	if l.Deleted {
		writeNote(b, "done", "deleted")
	}
	writeNote(b, "spared", l.KeepReason)
	writeNote(b, "warning", l.Despite)
	writeNote(b, "failed", l.Error)
}

func writeNote(b *strings.Builder, label, text string) {
	if text != "" {
		fmt.Fprintf(b, "  %s: %s\n", label, text)
	}
}

func (r *Report) writeMachines(b *strings.Builder) {
	for _, m := range r.Machines {
		state := "Stopped"
		if m.Running {
			state = "Running"
		}
		fmt.Fprintf(b, "%s: %s\n", state, m)
	}
	if len(r.Machines) > 0 {
		b.WriteString("\n")
	}
}

func (r *Report) writeSummary(b *strings.Builder) {
	if r.WithoutCluster {
		fmt.Fprintf(b, "Services of cluster %s that have resources: %d.\n", r.ClusterID, len(r.Orphans))
	} else {
		fmt.Fprintf(b, "Services of cluster %s that are gone and left resources: %d.\n", r.ClusterID, len(r.Orphans))
	}
	if len(r.Leftovers) > 0 {
		fmt.Fprintf(b, "Routes, address pairs and groups: %d.\n", len(r.Leftovers))
	}
	if r.Maintained > 0 {
		fmt.Fprintf(b, "Routes, address pairs and groups that the controller keeps up for Nodes: %d. "+
			"They are listed once it has stopped, or the cloud-config no longer asks for them.\n", r.Maintained)
	}
	r.writeOutcome(b)
	if r.Refused != "" {
		fmt.Fprintf(b, "Nothing may be deleted: %s.\n", r.Refused)
	}
}

// writeOutcome sums up a deletion, since one kept resource is easily missed among many lines.
func (r *Report) writeOutcome(b *strings.Builder) {
	var cleaned, left int
	acted := r.Failed()
	count := func(spared, failure string, done bool) {
		acted = acted || done
		if spared != "" || failure != "" {
			left++
		} else if done {
			cleaned++
		}
	}
	for _, o := range r.Orphans {
		count(o.KeepReason, o.Error, len(o.Done) > 0)
	}
	for _, l := range r.Leftovers {
		count(l.KeepReason, l.Error, l.Deleted)
	}
	switch {
	case acted && left > 0:
		fmt.Fprintf(b, "Cleaned up: %d. Spared or failed, for the reasons above: %d.\n", cleaned, left)
	case acted:
		fmt.Fprintf(b, "Cleaned up: %d.\n", cleaned)
	}
}

func (r *Report) writeOtherClusters(b *strings.Builder) {
	if r.WithoutCluster && r.withoutID > 0 {
		fmt.Fprintf(b, "Resources of other clusters whose mark has no room for the id, such as EIPs: %d. The right --cluster-id lists them.\n", r.withoutID)
	}
	if len(r.OtherClusters) == 0 {
		if r.WithoutCluster {
			b.WriteString("No other cluster id was found. If you expected one, check the region and the project or compartment in the cloud-config.\n")
		}
		return
	}
	b.WriteString("\nCluster ids that were found, of live clusters too; give one as --cluster-id:\n")
	for _, c := range r.OtherClusters {
		fmt.Fprintf(b, "  %s: %d resources", c.ID, c.Resources)
		if len(c.Services) > 0 {
			fmt.Fprintf(b, ", Services %s", cloud.Summarize(c.Services))
		}
		b.WriteString("\n")
	}
}
