package orphans

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/setting"
)

// Destroyed finds and deletes what a cluster left, by its id alone.
type Destroyed struct {
	Cloud
	ClusterID, ClusterName string
	// AtHand, if set, is the kubeconfig's cluster. Resources that its Services name are kept, and nothing is deleted if
	// it has ClusterID.
	AtHand kubernetes.Interface
	// IDs and MinAge are as in [Rules].
	IDs            []string
	MinAge         time.Duration
	IgnoredServers []string
}

// Search lists everything marked with ClusterID. Without one, it lists only the cluster ids that it finds.
func (d *Destroyed) Search(ctx context.Context) (*Report, error) {
	scan := &cloud.OrphanScan{Cluster: d.ClusterID, NotBefore: time.Now(), NeedsLinks: true}
	if err := d.scan(ctx, scan); err != nil {
		return nil, err
	}
	r := newReport(scan)
	r.WithoutCluster = true
	if d.ClusterID == "" {
		return r, nil
	}
	owned, err := d.Balancers.OwnedResources(ctx, d.ClusterID, scan.NotBefore)
	if err != nil {
		return nil, err
	}
	if len(owned) == 0 && !r.marked {
		return r, checkCase(r)
	}
	for _, o := range groupByOwner(owned) {
		if d.MinAge > 0 && len(d.IDs) == 0 {
			o.KeepReason = whyYoungerThan(&o, d.MinAge)
		}
		r.Orphans = append(r.Orphans, o)
	}
	for _, l := range scan.Leftovers {
		r.Leftovers = append(r.Leftovers, Leftover{Leftover: l})
	}
	r.Refused = d.whyAlive(ctx, r, scan.Links)
	r.filter(d.IDs)
	if r.Refused != "" {
		r.keep("the cluster may still be in use", nil)
	}
	return r, nil
}

// checkCase keeps an id in the wrong case from looking like a cluster that left nothing.
func checkCase(r *Report) error {
	for _, other := range r.OtherClusters {
		if strings.EqualFold(other.ID, r.ClusterID) {
			return fmt.Errorf("nothing has the cluster id %q, and case matters; did you mean --cluster-id=%s?", r.ClusterID, other.ID)
		}
	}
	return nil
}

// whyAlive says why the cluster may still run. It is empty only if every read succeeded and shows no running server.
func (d *Destroyed) whyAlive(ctx context.Context, r *Report, links []cloud.Link) string {
	var err error
	r.Machines, err = findMachines(ctx, d.Servers, links)
	if err != nil {
		return "it is unknown whether a server of the cluster still runs: " + cloud.Describe(err)
	}
	r.Machines = slices.DeleteFunc(r.Machines, func(m Machine) bool { return m.Ignorable && slices.Contains(d.IgnoredServers, m.ID) })
	if why := d.checkKubeconfig(ctx, r.Orphans); why != "" {
		return why
	}
	var running []string
	allIgnorable := true
	for _, m := range r.Machines {
		if m.Running {
			running = append(running, m.ID)
			allIgnorable = allIgnorable && m.Ignorable
		}
	}
	const runs = "a server of the cluster still runs; delete or stop its servers first, or give the cluster's --kubeconfig"
	switch {
	case len(running) > 0 && allIgnorable:
		return runs + "; if you have made sure that they are another cluster's, add --ignore-server=" + strings.Join(running, ",")
	case len(running) > 0:
		return runs
	case r.Incomplete():
		return "what could not be listed may lead to a server that still runs"
	}
	return ""
}

// checkKubeconfig keeps the orphans that Services in the kubeconfig's cluster name, and refuses all deletion if that
// cluster may have the id.
func (d *Destroyed) checkKubeconfig(ctx context.Context, found []Orphan) (refusal string) {
	if d.AtHand == nil {
		return ""
	}
	services, err := listServices(ctx, d.AtHand)
	if err != nil {
		return fmt.Sprintf("the kubeconfig's cluster answers, and may be the one with this id (%v); if it is another, add --kubeconfig=/dev/null", err)
	}
	for _, service := range services {
		owns := slices.ContainsFunc(found, func(o Orphan) bool { return o.UID == string(service.UID) })
		givesID := service.Namespace == metav1.NamespaceDefault && service.Name == "kubernetes" && string(service.UID) == d.ClusterID
		if owns || givesID {
			return fmt.Sprintf("the kubeconfig's cluster is the one with this id, as its Service %s/%s shows; "+
				"run hawser orphans without --destroyed and --confirm", service.Namespace, service.Name)
		}
	}
	// A rebuilt cluster has many Services of the same names, so only ids and addresses count.
	users := indexUsers(services)
	for i := range found {
		o := &found[i]
		named := users.whyNamed(o)
		if len(d.IDs) > 0 {
			o.Despite = named
		} else if named != "" {
			o.KeepReason = "in the kubeconfig's cluster, " + named + "; to delete it all the same, add --id " + o.UID
		}
	}
	return ""
}

// Delete deletes what has no KeepReason, and records the outcome in the report.
func (d *Destroyed) Delete(ctx context.Context, r *Report, progress Progress) {
	r.deleteAll(ctx, deleter{plan: d.plan, whyWanted: func(*Orphan) string { return "" }}, progress)
}

// plan needs no defaults: a retain policy is recorded in the cloud, wherever it was set.
func (d *Destroyed) plan(ctx context.Context, o *Orphan, notBefore time.Time) (*cloud.Plan, error) {
	return d.Balancers.Plan(ctx, &cloud.Snapshot{
		Owner:       cloud.Owner{Cluster: d.ClusterID, UID: o.UID, Namespace: o.Namespace, Name: o.Name},
		ClusterName: d.ClusterName, Service: o.service(), Nodes: cloud.NewNodeSet(nil), Defaults: &setting.Defaults{},
		Release: true, Orphan: true, NotBefore: notBefore, Others: func() []*corev1.Service { return nil },
	})
}
