package orphans

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
)

const otherCluster = "no Service here has a resource with this cluster id, so the id may be another cluster's; " +
	"if it is this one's, run hawser orphans --delete --trust-cluster-id, and if its cluster is gone, --delete --destroyed"

func (s *Sweep) setKeepReasons(ctx context.Context, found []Orphan, services []*corev1.Service, notBefore time.Time) error {
	var outsiders map[netip.Addr]*cloud.Server
	if s.Servers != nil && slices.ContainsFunc(found, forwards) {
		var err error
		outsiders, err = s.Servers.Outsiders(ctx, s.View.NodeSet().All, notBefore)
		if err != nil {
			return err
		}
	}
	users, unwanted := indexUsers(services), map[string]time.Time{}
	for i := range found {
		o := &found[i]
		wanted := cmp.Or(users.whyWanted(o), whyAnotherCluster(o, outsiders))
		switch {
		case s.UnsureOfCluster && !s.idInUse:
			o.KeepReason = otherCluster
		case len(s.IDs) > 0:
			o.Despite = wanted
		case wanted != "":
			o.KeepReason = wanted + "; to delete it all the same, run hawser orphans --delete --id " + o.UID
		default:
			unwanted[o.UID] = cmp.Or(s.unwanted[o.UID], time.Now())
			o.KeepReason = s.whyTooYoung(o, unwanted[o.UID])
		}
	}
	s.unwanted = unwanted
	return nil
}

func (s *Sweep) whyTooYoung(o *Orphan, unwanted time.Time) string {
	if time.Since(unwanted) < s.MinOrphaned {
		return fmt.Sprintf("it has been without its Service for less than %s", s.MinOrphaned)
	}
	return whyYoungerThan(o, s.MinAge)
}

func whyYoungerThan(o *Orphan, age time.Duration) string {
	if slices.ContainsFunc(o.Resources, func(h cloud.OwnedResource) bool { return time.Since(h.Created) < age }) {
		return fmt.Sprintf("it is younger than %s", age)
	}
	return ""
}

func forwards(o Orphan) bool {
	return slices.ContainsFunc(o.Resources, func(h cloud.OwnedResource) bool { return len(h.Backends) > 0 })
}

// whyAnotherCluster detects a second cluster with the same id, such as a clone from an etcd snapshot.
func whyAnotherCluster(o *Orphan, outsiders map[netip.Addr]*cloud.Server) string {
	for _, h := range o.Resources {
		for _, backend := range h.Backends {
			if server := outsiders[backend]; server != nil {
				return fmt.Sprintf("it forwards to the server %s (%s), which is no Node here, so another cluster may have the same id", server.Name, backend)
			}
		}
	}
	return ""
}

// users indexes Services by name and by the ids and addresses that they refer to, since a restored Service has a new UID.
type users struct {
	byName      map[string]*corev1.Service
	byReference map[string][]*corev1.Service
}

func indexUsers(services []*corev1.Service) users {
	u := users{map[string]*corev1.Service{}, map[string][]*corev1.Service{}}
	for _, service := range services {
		u.byName[view.NameOf(service).String()] = service
		for _, reference := range cloud.References(service) {
			u.byReference[reference] = append(u.byReference[reference], service)
		}
	}
	return u
}

func (u users) whyWanted(o *Orphan) string {
	named := u.whyNamed(o)
	if named == "" && u.byName[o.Namespace+"/"+o.Name] != nil {
		return fmt.Sprintf("there is a Service %s again, as after a restore from a backup", o)
	}
	return named
}

func (u users) whyNamed(o *Orphan) string {
	for _, h := range o.Resources {
		for _, name := range h.Names() {
			for _, service := range u.byReference[name] {
				if reference := h.NamedBy(service); reference != "" {
					return fmt.Sprintf("the Service %s names its %s by %s", view.NameOf(service), h.Kind, reference)
				}
			}
		}
	}
	return ""
}
