package orphans

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

// Report is the output of `hawser orphans -o json`.
type Report struct {
	ClusterID string     `json:"clusterID"`
	Orphans   []Orphan   `json:"orphans"`
	Leftovers []Leftover `json:"leftovers"`
	// Maintained counts the routes, address pairs and attachments that a running controller keeps up for Nodes.
	Maintained int              `json:"maintained,omitempty"`
	Unlisted   []cloud.Unlisted `json:"unlisted,omitempty"`
	// OtherClusters holds the other cluster ids found in the project.
	OtherClusters []Cluster `json:"otherClusters,omitempty"`
	// WithoutCluster is set if the report rests on the cloud alone. ClusterError says why the cluster did not answer.
	WithoutCluster bool      `json:"withoutCluster,omitempty"`
	ClusterError   string    `json:"clusterError,omitempty"`
	Machines       []Machine `json:"machines,omitempty"`
	// Refused says why nothing at all may be deleted.
	Refused string `json:"refused,omitempty"`

	// marked is set if any resource has the cluster's id.
	marked bool
	// withoutID counts the resources whose cluster is known only by the digest of its id.
	withoutID int
}

// Cluster is a cluster id found in ownership marks.
type Cluster struct {
	ID        string `json:"id"`
	Resources int    `json:"resources"`
	// Services holds the owners that the marks name, as namespace/name.
	Services []string `json:"services,omitempty"`
}

func newReport(s *cloud.OrphanScan) *Report {
	r := &Report{ClusterID: s.Cluster, Orphans: []Orphan{}, Leftovers: []Leftover{}, Unlisted: s.Unlisted}
	byID := map[string]*Cluster{}
	for _, owner := range s.Owners {
		c := cmp.Or(byID[owner.Cluster], &Cluster{ID: owner.Cluster})
		byID[c.ID] = c
		c.Resources++
		if owner.Name != "" {
			c.Services = append(c.Services, owner.String())
		}
	}
	// A short mark has only a digest of the id.
	delete(byID, "")
	known := sets.New("", cloud.DigestOf(s.Cluster))
	for id := range byID {
		known.Insert(cloud.DigestOf(id))
	}
	for _, owner := range s.Owners {
		if !known.Has(owner.Digest) {
			r.withoutID++
		}
	}
	r.marked = byID[s.Cluster] != nil
	delete(byID, s.Cluster)
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		c := *byID[id]
		c.Services = slices.Compact(slices.Sorted(slices.Values(c.Services)))
		r.OtherClusters = append(r.OtherClusters, c)
	}
	return r
}

// Has reports whether an orphan or a leftover has that id.
func (r *Report) Has(id string) bool {
	return slices.ContainsFunc(r.Orphans, func(o Orphan) bool { return o.Has(id) }) ||
		slices.ContainsFunc(r.Leftovers, func(l Leftover) bool { return l.Has(id) })
}

// Deletable counts the orphans and the leftovers without a KeepReason.
func (r *Report) Deletable() (orphans, leftovers int) {
	for _, o := range r.Orphans {
		if o.KeepReason == "" {
			orphans++
		}
	}
	for _, l := range r.Leftovers {
		if l.KeepReason == "" {
			leftovers++
		}
	}
	return orphans, leftovers
}

// Incomplete reports whether something could not be listed that the cluster is likely to have.
func (r *Report) Incomplete() bool {
	return slices.ContainsFunc(r.Unlisted, func(u cloud.Unlisted) bool { return u.Needed })
}

// Failed reports whether a deletion has failed.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Orphans, func(o Orphan) bool { return o.Error != "" }) ||
		slices.ContainsFunc(r.Leftovers, func(l Leftover) bool { return l.Error != "" })
}

// LimitTo keeps whatever the confirmed report did not offer to delete.
func (r *Report) LimitTo(confirmed *Report) {
	const why = "it was not in the list that you confirmed; run the command again"
	offered := map[string]bool{}
	for _, o := range confirmed.Orphans {
		offered[o.UID] = o.KeepReason == ""
	}
	for _, l := range confirmed.Leftovers {
		offered[l.ID] = l.KeepReason == ""
	}
	r.keep(why, offered)
}

// keep sets the KeepReason of everything that has none and is not exempt.
func (r *Report) keep(why string, exempt map[string]bool) {
	for i, o := range r.Orphans {
		if o.KeepReason == "" && !exempt[o.UID] {
			r.Orphans[i].KeepReason = why
		}
	}
	for i, l := range r.Leftovers {
		if l.KeepReason == "" && !exempt[l.ID] {
			r.Leftovers[i].KeepReason = why
		}
	}
}

func (r *Report) filter(ids []string) {
	if len(ids) > 0 {
		r.Orphans = slices.DeleteFunc(r.Orphans, func(o Orphan) bool { return !slices.ContainsFunc(ids, o.Has) })
		r.Leftovers = slices.DeleteFunc(r.Leftovers, func(l Leftover) bool { return !slices.ContainsFunc(ids, l.Has) })
	}
}
