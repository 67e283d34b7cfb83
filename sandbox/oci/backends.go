package oci

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

func completeSet(c *Cloud, lb Balancer, set *BackendSet) error {
	return cmp.Or(
		completeTLS(&set.TLS), set.HealthChecker.complete(lb.BackendSets[set.Name].HealthChecker),
		check(set.AppCookie == nil || set.OwnCookie == nil, "A backend set has one kind of session persistence."),
		check(set.PreserveSource || !lb.KeepsDestination, "isPreserveSource cannot be disabled while isPreserveSourceDestination is enabled."),
		c.completeBackends(lb, set),
	)
}

func (c *Cloud) completeBackends(lb Balancer, set *BackendSet) error {
	set.Backends = slices.Clone(set.Backends)
	names, addresses := map[string]bool{}, map[netip.AddrPort]bool{}
	for i := range set.Backends {
		b := &set.Backends[i]
		if err := c.completeBackend(lb.Kind, *set, b); err != nil {
			return err
		}
		if names[b.Name] || addresses[b.addrPort()] {
			return conflict("NotAuthorizedOrResourceAlreadyExists", "Backend set %s already has the backend %s.", set.Name, b.Name)
		}
		names[b.Name], addresses[b.addrPort()] = true, true
	}
	return nil
}

// complete keeps the default weight of the checker that it replaces. A read can therefore show a defaultWeight that a
// request would be refused for sending back.
func (h *HealthChecker) complete(before HealthChecker) error {
	weighted := h.DefaultWeight != 0
	h.DefaultWeight = cmp.Or(h.DefaultWeight, before.DefaultWeight)
	if h.DynamicWeight {
		h.DefaultWeight = cmp.Or(h.DefaultWeight, 1)
	}
	return cmp.Or(
		check(!weighted || h.DynamicWeight, "defaultWeight needs isDynamicBackendWeightEnabled to be true."),
		check(!strings.HasPrefix(h.Protocol, "HTTP") || strings.HasPrefix(h.Path, "/"), "An HTTP health check needs a urlPath that starts with a slash."),
		check(h.Protocol != "UDP" || len(h.Request) > 0 && len(h.Response) > 0, "A UDP health check needs requestData and responseData."),
		check(h.Timeout <= h.Interval, "The timeout of a health check must not exceed its interval."),
	)
}

func (b Backend) addrPort() netip.AddrPort { return netip.AddrPortFrom(b.Address, uint16(b.Port)) }

func (c *Cloud) completeBackend(kind Kind, set BackendSet, b *Backend) error {
	if b.TargetID != "" {
		vnics := c.instances.rows[b.TargetID].liveVNICs()
		if len(vnics) == 0 {
			return relatedNotFound(b.TargetID)
		}
		b.Address, b.Name = cmp.Or(b.Address, vnics[0].Address), cmp.Or(b.Name, fmt.Sprint(b.TargetID, ":", b.Port))
		if !slices.ContainsFunc(vnics, func(v VNIC) bool { return slices.Contains(v.addresses(), b.Address) }) {
			return invalid("%s is not an address of %s.", b.Address, b.TargetID)
		}
	}
	b.Name = cmp.Or(b.Name, b.addrPort().String())
	return cmp.Or(
		check(b.Address.IsValid(), "A backend needs an ipAddress or a targetId."),
		check(b.Address.Is6() == (kind == NLB && set.IPVersion == IPv6), "Backend %s has the wrong IP version.", b.Name),
		check(!b.Backup || set.Policy != "IP_HASH", "The policy IP_HASH allows no backup."),
		check(b.MaxConnections == 0 || b.MaxConnections >= 256, "maxConnections must be 0 or at least 256."),
	)
}

// editSet changes the backend set that the path names. The edit gets its own copy of the list of backends.
func (c *Cloud) editSet(r *request, lb *Balancer, edit func(*BackendSet) error) error {
	set, err := backendSets.need(lb, r.params[1])
	if err != nil {
		return err
	}
	set.Backends = slices.Clone(set.Backends)
	err = edit(&set)
	backendSets.edit(lb)[set.Name] = set
	return err
}

func (s BackendSet) indexOf(name string) (int, error) {
	i := slices.IndexFunc(s.Backends, func(b Backend) bool { return b.Name == name })
	if i < 0 {
		return i, errNotFound
	}
	return i, nil
}

func (c *Cloud) getHealthChecker(r *request) (any, error) {
	set, err := backendSets.get(c, r)
	return set.HealthChecker, err
}

func (c *Cloud) updateHealthChecker(r *request) (any, error) {
	return change(c, r, func(lb *Balancer, checker HealthChecker) error {
		return c.editSet(r, lb, func(set *BackendSet) error {
			before := set.HealthChecker
			set.HealthChecker = checker
			return set.HealthChecker.complete(before)
		})
	})
}

func (c *Cloud) listBackends(r *request) (any, error) {
	set, err := backendSets.get(c, r)
	if err != nil {
		return nil, err
	}
	return listChildren(c, r, set.Backends)
}

func (c *Cloud) getBackend(r *request) (any, error) {
	set, err := backendSets.get(c, r)
	i, indexErr := set.indexOf(r.params[2])
	if err = cmp.Or(err, indexErr); err != nil {
		return nil, err
	}
	return set.Backends[i], nil
}

func (c *Cloud) createBackend(r *request) (any, error) {
	return change(c, r, func(lb *Balancer, b Backend) error {
		return c.editSet(r, lb, func(set *BackendSet) error {
			set.Backends = append(set.Backends, b)
			return c.completeBackends(*lb, set)
		})
	})
}

func (c *Cloud) updateBackend(r *request) (any, error) {
	return change(c, r, func(lb *Balancer, settings BackendSettings) error {
		return c.editSet(r, lb, func(set *BackendSet) error {
			i, err := set.indexOf(r.params[2])
			if err != nil {
				return err
			}
			set.Backends[i].BackendSettings = settings
			return c.completeBackend(lb.Kind, *set, &set.Backends[i])
		})
	})
}

func (c *Cloud) deleteBackend(r *request) (any, error) {
	return nil, c.submit(r, func(lb *Balancer) error {
		return c.editSet(r, lb, func(set *BackendSet) error {
			i, err := set.indexOf(r.params[2])
			if err == nil {
				set.Backends = slices.Delete(set.Backends, i, i+1)
			}
			return err
		})
	})
}
