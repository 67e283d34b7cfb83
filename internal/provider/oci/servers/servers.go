// Package servers reads compute instances, to be matched to Nodes.
package servers

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
)

// What Oracle's storage drivers read from a Node.
const (
	CompartmentAnnotation = "oci.oraclecloud.com/compartment-id"
	FaultDomainLabel      = "oci.oraclecloud.com/fault-domain"
	FullDomainLabel       = "csi-ipv6-full-ad-name"
)

// Servers implements [cloud.Servers] and [cloud.Confirmer].
type Servers struct {
	// Subnets and VNICs are shared with the balancers.
	VNICs     *cache.Keyed[string, api.VNIC]
	Subnets   *cache.Keyed[string, api.Subnet]
	client    *api.Client
	config    *config.Config
	publicIPs *publicIPWatcher

	mu sync.Mutex
	// compartments holds the cluster's first, then any in which a Node's instance was found.
	compartments []string
	attached     sets.Set[string]
}

// New makes no call.
func New(client *api.Client, cfg *config.Config) *Servers {
	return &Servers{
		client: client, config: cfg, compartments: []string{cfg.Compartment}, attached: sets.New[string](),
		Subnets: cache.NewKeyed(time.Hour, client.Subnet), VNICs: cache.NewKeyed(time.Hour, client.VNIC),
		publicIPs: newPublicIPWatcher(client, cfg.Compartment),
	}
}

// AttachedSubnets lists the subnets in which instances have been seen, readable or not.
func (s *Servers) AttachedSubnets() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return sets.List(s.attached)
}

// List returns the instances of every compartment that is known to hold Nodes.
func (s *Servers) List(ctx context.Context) ([]*cloud.Server, error) {
	s.mu.Lock()
	compartments := slices.Clone(s.compartments)
	s.mu.Unlock()
	var live []api.Instance
	var attachments []api.Attachment
	var gone []*cloud.Server
	for i, compartment := range compartments {
		instances, attached, err := s.list(ctx, compartment)
		if i > 0 && api.Hidden(err) {
			// The compartment may have been deleted. Its Nodes are read one by one.
			continue
		}
		if err != nil {
			return nil, err
		}
		attachments = append(attachments, attached...)
		for _, instance := range instances {
			if powerOf(instance.State) == cloud.Gone {
				gone = append(gone, &cloud.Server{ID: instance.ID, Power: cloud.Gone})
			} else {
				live = append(live, instance)
			}
		}
	}
	servers, err := s.describe(ctx, live, attachments, true)
	if err != nil {
		return nil, err
	}
	return append(servers, gone...), nil
}

func (s *Servers) list(ctx context.Context, compartment string) (instances []api.Instance, attachments []api.Attachment, err error) {
	var calls panics.Group
	calls.Go(ctx, func() (err error) { instances, err = s.client.Instances(ctx, compartment); return err })
	calls.Go(ctx, func() (err error) { attachments, err = s.client.Attachments(ctx, compartment, ""); return err })
	err = calls.Wait()
	return instances, attachments, err
}

// Get reports a hidden instance as Gone, which [Servers.ConfirmGone] then has to prove.
func (s *Servers) Get(ctx context.Context, id string) (*cloud.Server, error) {
	instance, err := s.client.Instance(ctx, id)
	if api.Hidden(err) || err == nil && powerOf(instance.State) == cloud.Gone {
		return &cloud.Server{ID: id, Power: cloud.Gone, MayBeHidden: api.Hidden(err)}, nil
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	if !slices.Contains(s.compartments, instance.Compartment) {
		s.compartments = append(s.compartments, instance.Compartment)
	}
	s.mu.Unlock()
	attachments, err := s.client.Attachments(ctx, instance.Compartment, id)
	if err != nil {
		return nil, err
	}
	servers, err := s.describe(ctx, []api.Instance{instance}, attachments, false)
	if err != nil {
		return nil, err
	}
	return servers[0], nil
}

// ConfirmGone accepts a terminal state. A 404 may be a missing permission, so it counts only if a listing of the
// instance's compartment lacks the instance, and shows others of its region.
func (s *Servers) ConfirmGone(ctx context.Context, id string, annotations map[string]string) error {
	const unproven = "the cloud says that its instance does not exist or may not be read, and %s; " +
		"check the IAM policy and the region, or if the instance is really gone, run kubectl delete node"
	instance, err := s.client.Instance(ctx, id)
	switch {
	case err == nil && powerOf(instance.State) == cloud.Gone:
		return nil
	case err == nil:
		return errors.New("its instance is " + instance.State)
	case !api.Hidden(err):
		return err
	}
	compartment := annotations[CompartmentAnnotation]
	if compartment == "" {
		return fmt.Errorf(unproven, "the Node does not say which compartment it was in")
	}
	listed, err := s.client.Instances(ctx, compartment)
	switch {
	case err != nil:
		return fmt.Errorf(unproven, "its compartment cannot be listed ("+cloud.Describe(err)+")")
	case slices.ContainsFunc(listed, func(i api.Instance) bool { return i.ID == id && powerOf(i.State) != cloud.Gone }):
		return fmt.Errorf(unproven, "its compartment still lists it")
	case !slices.ContainsFunc(listed, func(i api.Instance) bool { return regionOf(i.ID) == regionOf(id) }):
		return fmt.Errorf(unproven, "its compartment shows no instance of that region at all")
	}
	return nil
}

// regionOf cuts an OCID, ocid1.instance.<realm>.<region>.<unique id>, before its last part.
func regionOf(id string) string { return id[:strings.LastIndex(id, ".")+1] }

var providerID = regexp.MustCompile(`^(?:oci://)?(ocid1\.instance\.[a-z0-9.-]+)$`)

// ServerID accepts a providerID with or without oci://, as Oracle's controller does.
func (*Servers) ServerID(id string) (string, bool) {
	if match := providerID.FindStringSubmatch(id); match != nil {
		return match[1], true
	}
	return "", false
}

// ProviderIDSchemes returns the schemes that mark a Node as OCI's.
func (*Servers) ProviderIDSchemes() []string { return []string{"oci"} }

// ProviderID is the form that Oracle's controller writes.
func (*Servers) ProviderID(id string) string { return "oci://" + id }

func (s *Servers) convert(instance api.Instance) *cloud.Server {
	server := &cloud.Server{
		ID: instance.ID, Name: instance.Name, Region: instance.Region, Type: instance.Shape, Power: powerOf(instance.State),
		Spot: instance.Preemptible != nil,
		// The part before the colon differs between tenancies, and no label may hold a colon.
		Zone:        instance.AvailabilityDomain[strings.Index(instance.AvailabilityDomain, ":")+1:],
		Labels:      map[string]string{FaultDomainLabel: instance.FaultDomain},
		Annotations: map[string]string{CompartmentAnnotation: instance.Compartment},
	}
	if s.config.IPv6Only {
		server.Labels[FullDomainLabel] = strings.ReplaceAll(instance.AvailabilityDomain, ":", ".")
	}
	return server
}

func powerOf(state string) cloud.Power {
	switch state {
	case "TERMINATING", "TERMINATED":
		return cloud.Gone
	case "STOPPING", "STOPPED":
		return cloud.Stopped
	}
	return cloud.Running
}
