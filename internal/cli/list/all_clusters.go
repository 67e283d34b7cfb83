package list

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
)

// Marks is the output of `hawser list --all-clusters -o json`.
type Marks struct {
	// ClusterID is this cluster's. It is empty if there is neither a cluster nor a --cluster-id.
	ClusterID string           `json:"clusterID,omitempty"`
	Marks     []Mark           `json:"marks"`
	Unlisted  []cloud.Unlisted `json:"unlisted,omitempty"`
}

// Mark is a resource with the Service that it is marked or kept for. Some marks have no room for Cluster or the name.
type Mark struct {
	Cluster   string       `json:"cluster,omitempty"`
	Namespace string       `json:"namespace,omitempty"`
	Name      string       `json:"name,omitempty"`
	UID       string       `json:"uid,omitempty"`
	Kept      bool         `json:"kept,omitempty"`
	Kind      string       `json:"kind"`
	ID        string       `json:"id"`
	Addresses []netip.Addr `json:"addresses"`
}

// AllClusters lists the marks of every cluster in the project. cluster is this one's id, if known.
func AllClusters(ctx context.Context, o Options, cluster string) (Marks, error) {
	found, err := o.search(ctx, cluster)
	if err != nil {
		return Marks{}, err
	}
	idByDigest := map[string]string{cloud.DigestOf(cluster): cluster}
	for _, m := range found.marked {
		idByDigest[cloud.DigestOf(m.Owner.Cluster)] = m.Owner.Cluster
	}
	report := Marks{ClusterID: cluster, Marks: []Mark{}, Unlisted: found.unlisted}
	add := func(r cloud.OwnedResource, kept bool) {
		if owner := r.Owner; o.matches(owner) {
			report.Marks = append(report.Marks, Mark{
				Cluster: cmp.Or(owner.Cluster, idByDigest[owner.Digest]), Namespace: owner.Namespace, Name: owner.Name, UID: owner.UID,
				Kept: kept, Kind: r.Kind, ID: r.ID, Addresses: append([]netip.Addr{}, r.Addresses...),
			})
		}
	}
	for _, m := range withoutOwnParts(found.marked) {
		add(m.OwnedResource, false)
	}
	for _, r := range found.kept {
		add(r, true)
	}
	slices.SortFunc(report.Marks, func(a, b Mark) int {
		return slices.Compare([]string{a.Cluster, a.Namespace, a.Name, a.ID}, []string{b.Cluster, b.Namespace, b.Name, b.ID})
	})
	return report, nil
}

// Incomplete reports whether a listing has failed, so that marks may be missing.
func (m Marks) Incomplete() bool { return incomplete(m.Unlisted) }
