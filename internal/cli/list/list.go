// Package list shows what the cloud has for the Services, and what else is billed. It writes nothing.
package list

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/process/parallel"
)

// Options say what to list.
type Options struct {
	Balancers cloud.Balancers
	Lister    cloud.Lister
	// View may be nil for [AllClusters].
	View *view.View
	// Namespace and Name, if set, filter by Service.
	Namespace, Name string
}

// Report is the output of `hawser list -o json`.
type Report struct {
	ClusterID string           `json:"clusterID"`
	Services  []Service        `json:"services"`
	Unused    []Unused         `json:"unused"`
	Unlisted  []cloud.Unlisted `json:"unlisted,omitempty"`
}

// Service is one Service with what the cloud has for it.
type Service struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Ready and Addresses come from the Service's status, and the rest from the cloud.
	Ready        bool            `json:"ready"`
	Addresses    []string        `json:"addresses"`
	LoadBalancer *cloud.Frontend `json:"loadBalancer,omitempty"`
	// Existing is set if the load balancer is not the Service's own.
	Existing     bool                      `json:"existing,omitempty"`
	Ports        []Port                    `json:"ports"`
	Certificates []cloud.ServedCertificate `json:"certificates"`
	// Error is set if the cloud could not be asked about the Service.
	Error string `json:"error,omitempty"`
}

// Port counts the members of one port.
type Port struct {
	Protocol corev1.Protocol `json:"protocol"`
	Port     int32           `json:"port"`
	Members  int             `json:"members"`
	// Healthy is nil if the port has no health check.
	Healthy *int `json:"healthy,omitempty"`
}

// Services lists the matching Services of this cluster, and what is billed without serving one.
func Services(ctx context.Context, o Options) (Report, error) {
	v := o.View
	services, err := v.Select(o.Namespace, o.Name)
	if err != nil {
		return Report{}, err
	}
	services = slices.DeleteFunc(services, func(s *corev1.Service) bool { return service.ActionOf(v.Options, s) == service.None })
	report := Report{ClusterID: v.ClusterID}
	// On OCI, a load balancer with failing members costs calls of its own.
	report.Services, err = parallel.Map(ctx, services, func(s *corev1.Service) (Service, error) { return o.describe(ctx, s), ctx.Err() })
	if err != nil {
		return Report{}, err
	}
	// This comes second, since a Service may name an enterprise project that the listings must cover.
	found, err := o.search(ctx, v.ClusterID)
	if err != nil {
		return Report{}, err
	}
	report.Unused, report.Unlisted = o.unused(ctx, found, report.Services), found.unlisted
	return report, nil
}

// resources is what the Services of all clusters have marked or kept.
type resources struct {
	marked   []cloud.Marked
	kept     []cloud.OwnedResource
	unlisted []cloud.Unlisted
}

func (o Options) search(ctx context.Context, cluster string) (found resources, err error) {
	var services []*corev1.Service
	if o.View != nil {
		services = o.View.Services()
	}
	found.marked, found.unlisted, err = o.Lister.Marks(ctx, services)
	if err != nil {
		return found, err
	}
	completeOwners(found.marked)
	if lister, ok := o.Balancers.(cloud.KeptLister); ok {
		found.kept, err = lister.KeptResources(ctx, cluster, time.Time{})
	}
	if err != nil {
		found.unlisted = append(found.unlisted, cloud.Unlisted{Kind: "what was kept", Error: cloud.Describe(err), Needed: true})
	}
	return found, ctx.Err()
}

// completeOwners fills in short marks, which lack the name and the cluster id, from the same Service's other resources.
func completeOwners(marked []cloud.Marked) {
	named := map[string]cloud.Owner{}
	for _, m := range marked {
		if m.Owner.Name != "" {
			named[m.Owner.UID] = m.Owner
		}
	}
	for i, m := range marked {
		if owner, ok := named[m.Owner.UID]; ok && m.Owner.Name == "" && m.Owner.InCluster(owner.Cluster) {
			marked[i].Owner = owner
		}
	}
}

func (o Options) matches(owner cloud.Owner) bool {
	return (o.Namespace == "" || owner.Namespace == o.Namespace) && (o.Name == "" || owner.Name == o.Name)
}

func (o Options) describe(ctx context.Context, s *corev1.Service) Service {
	result := Service{
		Namespace: s.Namespace, Name: s.Name, Ready: meta.IsStatusConditionTrue(s.Status.Conditions, service.ConditionReady),
		Addresses: []string{}, Ports: []Port{}, Certificates: []cloud.ServedCertificate{},
	}
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		result.Addresses = append(result.Addresses, ingress.IP+ingress.Hostname)
	}
	// The snapshot of a release has no Secrets, which need not be read and perhaps may not be. Only reading those can fail.
	snapshot, _ := o.View.Snapshot(ctx, s, true)
	snapshot.Release = false
	d, err := o.Lister.Describe(ctx, snapshot)
	if err != nil {
		result.Error = cloud.Describe(err)
	}
	result.LoadBalancer, result.Existing = d.Frontend, d.Existing
	result.Certificates = append(result.Certificates, d.Certificates...)
	for _, h := range d.Health {
		port := Port{Protocol: h.Port.Protocol, Port: h.Port.Number, Members: h.Members}
		if !h.Unchecked {
			port.Healthy = &h.Healthy
		}
		result.Ports = append(result.Ports, port)
	}
	return result
}

// Incomplete reports whether a read has failed, so that something may be missing.
func (r Report) Incomplete() bool {
	return incomplete(r.Unlisted) || slices.ContainsFunc(r.Services, func(s Service) bool { return s.Error != "" })
}

func incomplete(unlisted []cloud.Unlisted) bool {
	return slices.ContainsFunc(unlisted, func(u cloud.Unlisted) bool { return u.Needed })
}
