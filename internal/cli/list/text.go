package list

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/setting/textfile"
)

// WriteText prints the report for people.
func (r Report) WriteText(out io.Writer) error {
	var b strings.Builder
	r.writeServices(&b)
	r.writeUnused(&b)
	b.WriteString("\n")
	for _, s := range r.Services {
		if s.Error != "" {
			fmt.Fprintf(&b, "Not read: %s/%s: %s\n", s.Namespace, s.Name, textfile.OneLine(s.Error))
		}
	}
	writeUnlisted(&b, r.Unlisted)
	fmt.Fprintf(&b, "Cluster id: %s. Services: %d. Billed, and serving no Service: %d.\n", r.ClusterID, len(r.Services), len(r.Unused))
	_, err := io.WriteString(out, strings.TrimLeft(b.String(), "\n"))
	return err
}

func (r Report) writeServices(b *strings.Builder) {
	var rows [][]string
	for _, s := range r.Services {
		var lb cloud.Frontend
		if s.LoadBalancer != nil {
			lb = *s.LoadBalancer
		}
		ready := "no"
		if s.Ready {
			ready = "yes"
		}
		if s.Existing {
			lb.ID += " (existing)"
		}
		rows = append(rows, []string{
			s.Namespace, s.Name, ready, strings.Join(s.Addresses, ","), s.healthy(), s.expiry(),
			lb.Class, size(lb), strings.Join(lb.Zones, ","), bandwidth(lb.Bandwidth), lb.ID,
		})
	}
	writeTable(b, "NAMESPACE NAME READY ADDRESS HEALTHY CERT-EXPIRES CLASS SIZE ZONES MBIT/S LOAD-BALANCER", rows)
}

func (r Report) writeUnused(b *strings.Builder) {
	if len(r.Unused) == 0 {
		return
	}
	var rows [][]string
	for _, u := range r.Unused {
		rows = append(rows, []string{
			u.Namespace, u.Name, string(u.State), joinAddresses(u.Addresses), u.Kind,
			u.Class, size(u.Frontend), strings.Join(u.Zones, ","), bandwidth(u.Bandwidth), u.ID,
		})
	}
	b.WriteString("\nThese serve no Service, and are still billed:\n")
	writeTable(b, "NAMESPACE NAME STATE ADDRESS KIND CLASS SIZE ZONES MBIT/S ID", rows)
}

// WriteText prints the marks for people.
func (m Marks) WriteText(out io.Writer) error {
	var rows [][]string
	for _, mark := range m.Marks {
		kind := mark.Kind
		if mark.Kept {
			kind = "kept " + kind
		}
		rows = append(rows, []string{mark.Cluster, mark.Namespace, mark.Name, joinAddresses(mark.Addresses), kind, mark.ID})
	}
	var b strings.Builder
	writeTable(&b, "CLUSTER NAMESPACE NAME ADDRESS KIND ID", rows)
	if len(rows) == 0 {
		b.WriteString("No mark was found. If you expected one, check the region and the project or compartment in the cloud-config.\n")
	}
	b.WriteString("\n")
	writeUnlisted(&b, m.Unlisted)
	if m.ClusterID != "" {
		fmt.Fprintf(&b, "This cluster's id is %s.\n", m.ClusterID)
	}
	if slices.ContainsFunc(m.Marks, func(mark Mark) bool { return mark.Cluster != "" && mark.Cluster != m.ClusterID }) {
		b.WriteString("To give a lost cluster's addresses to Services of the same names, run: hawser adopt --from-cluster CLUSTER\n")
	}
	_, err := io.WriteString(out, strings.TrimRight(b.String(), "\n")+"\n")
	return err
}

func writeUnlisted(b *strings.Builder, unlisted []cloud.Unlisted) {
	for _, u := range unlisted {
		fmt.Fprintf(b, "Not listed: %s: %s\n", u.Kind, textfile.OneLine(u.Error))
	}
}

// writeTable keeps each cell on one line, since names in the cloud may hold tabs and line breaks.
func writeTable(b *strings.Builder, header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	const gap = 2
	table := tabwriter.NewWriter(b, 0, 0, gap, ' ', 0)
	for _, row := range slices.Insert(rows, 0, strings.Fields(header)) {
		for i, cell := range row {
			row[i] = cmp.Or(textfile.OneLine(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	// A strings.Builder takes every write.
	_ = table.Flush()
}

// healthy shows the port with the fewest healthy members, since a total would hide a port that is down.
func (s Service) healthy() string {
	checked := slices.DeleteFunc(slices.Clone(s.Ports), func(p Port) bool { return p.Healthy == nil })
	if len(checked) == 0 {
		return ""
	}
	worst := slices.MinFunc(checked, func(a, b Port) int { return cmp.Or(*a.Healthy-*b.Healthy, b.Members-a.Members) })
	return fmt.Sprintf("%d/%d", *worst.Healthy, worst.Members)
}

// expiry is the date of the first certificate to expire.
func (s Service) expiry() string {
	if len(s.Certificates) == 0 {
		return ""
	}
	first := slices.MinFunc(s.Certificates, func(a, b cloud.ServedCertificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return first.NotAfter.UTC().Format(time.DateOnly)
}

func size(f cloud.Frontend) string { return cmp.Or(f.Shape, strings.Join(f.Flavors, ",")) }

func bandwidth(b cloud.Bandwidth) string {
	switch {
	case b.Max == 0:
		return ""
	case b.Shared:
		return fmt.Sprint(b.Max, " (shared)")
	case b.Min != 0 && b.Min != b.Max:
		return fmt.Sprint(b.Min, "-", b.Max)
	}
	return strconv.Itoa(b.Max)
}

func joinAddresses(addresses []netip.Addr) string {
	texts := make([]string, len(addresses))
	for i, address := range addresses {
		texts[i] = address.String()
	}
	return strings.Join(texts, ",")
}
