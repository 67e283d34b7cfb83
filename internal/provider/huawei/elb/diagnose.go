package elb

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// checkSite diagnoses an existing load balancer before anything is created on it.
func (r resolver) checkSite() {
	id, a := r.spec.Balancer.ID, r.spec.Address
	switch {
	case r.site == nil && id.Given:
		r.refuse(cloud.ReasonUnusable, "%s=%q: there is no such load balancer in this project and region; correct the id", id.Key, id.V)
	case r.site == nil:
	case r.trespasses():
		r.refuse(cloud.ReasonUnusable, "%s=%q: this load balancer belongs to a Service in another namespace or cluster; name another one, "+
			"or have this namespace added to existing-resource-namespaces in the ConfigMap", id.Key, r.lb.ID)
	case busy(r.lb):
		r.pending = fmt.Sprintf("load balancer %s, which is %s", r.lb.ID, r.lb.ProvisioningStatus)
	case r.lb.ProvisioningStatus == "ERROR" || r.lb.OperatingStatus == "FROZEN":
		r.refuse(cloud.ReasonUnusable, "the cloud reports load balancer %s as %s and %s; check the account for arrears, or ask the cloud's support",
			r.lb.ID, r.lb.ProvisioningStatus, r.lb.OperatingStatus)
	case a.IPv4 && r.lb.Address == "" && !r.site.own:
		r.refuse(cloud.ReasonUnusable, "load balancer %s has no private IPv4 address; give it an IPv4 subnet in the console, or name another one", r.lb.ID)
	case a.IPv6 && !a.IPv6Optional && r.lb.Dedicated && r.lb.AddressV6 == "" && !r.site.own:
		r.refuse(cloud.ReasonUnusable, "load balancer %s has no IPv6 address; give it an IPv6 subnet in the console, or name another one", r.lb.ID)
	}
}

// checkListings stops a Service from creating objects that could not be found again.
func (r resolver) checkListings(context.Context) error {
	u, _, _ := r.project.census.Peek()
	for _, need := range []struct {
		needed bool
		what   string
		err    error
	}{
		{r.spec.Address.Create.Given, "an EIP", u.eips},
		{len(r.spec.Access.Ranges) > 0, "an IP group for its source ranges", u.groups},
		{len(r.spec.Listeners.Secrets) > 0, "a certificate", u.certificates},
	} {
		if e := need.err; need.needed && refused(e) {
			r.refuse(cloud.ReasonUnusable, "the Service needs %s, which this cloud or key does not allow: %s", need.what, cloud.Describe(e))
			r.unsure = false
		}
	}
	r.noGroups = u.groups != nil
	// A listener that is replaced goes before the cloud could refuse its successor, so ids are checked first.
	for _, id := range namedGroups(r.spec) {
		r.noList = r.noList || slices.Contains(r.want.barred, id) || r.kind == spec.Shared && len(namedGroups(r.spec)) > 1
		if _, ok := r.project.groups.One(id); !ok && u.groups == nil {
			r.noList = true
			r.refuse(cloud.ReasonInvalidSetting, "kubernetes.io/elb.acl-id: there is no IP group %q in this project; correct the id", id)
		}
	}
	r.checkCertificates(u.certificates == nil)
	return nil
}

// checkCertificates checks those that the Service names by id. listed is false if the key may not list any.
func (r resolver) checkCertificates(listed bool) {
	certificates := namedCertificates(r.spec)
	// While the defaults are unknown, so is whether the namespace may name any.
	r.want.namedUsable = len(certificates) > 0 && !r.spec.AccessInvalid && r.snapshot.Defaults != nil
	for _, id := range slices.Sorted(maps.Keys(certificates)) {
		c, _ := r.project.certificates.One(id)
		owner, uploaded := ownerOfNamed(c.Description, c.Name)
		switch {
		case uploaded && r.stranger(owner):
			r.want.namedUsable = false
			r.refuse(cloud.ReasonInvalidSetting, "the certificate %q comes from a Secret of another namespace or cluster; use hawser.io/tls-secret with a Secret of your own", id)
		case c.Type != certificates[id] && listed:
			r.want.namedUsable = false
			r.refuse(cloud.ReasonInvalidSetting, "the annotations name the certificate %q, but this project has none of type %s with that id; correct the id", id, certificates[id])
		case id == r.spec.Listeners.ClientCAID && !slices.Contains(r.want.barred, id):
			r.want.clientCA = id
		}
	}
}

func namedGroups(s *spec.Spec) []string {
	if list := s.Access.List; list != nil && list.Enabled {
		return list.GroupIDs
	}
	return nil
}

// namedCertificates returns the type that each certificate in the settings must have, by its id.
func namedCertificates(s *spec.Spec) map[string]string {
	types := map[string]string{}
	if l := s.Listeners; s.Has(model.Protocol.EndsTLS) {
		for _, id := range append([]string{l.CertificateID}, l.SNI...) {
			types[id] = "server"
		}
		types[l.ClientCAID] = "client"
	}
	delete(types, "")
	return types
}
