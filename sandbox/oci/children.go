package oci

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
)

// children describes one kind of named sub-resource of a load balancer, such as its listeners.
type children[T keyed] struct {
	noun  string
	names *regexp.Regexp
	of    func(*Balancer) *map[string]T
	name  func(*T) *string
	// complete validates one child and fills in its defaults. It must not change what the child points to, which is shared.
	complete func(*Cloud, Balancer, *T) error
}

var (
	anyName = regexp.MustCompile(`^[\w.-]{1,255}$`)

	listeners = children[Listener]{
		"Listener", anyName, func(lb *Balancer) *map[string]Listener { return &lb.Listeners },
		func(l *Listener) *string { return &l.Name }, completeListener,
	}
	backendSets = children[BackendSet]{
		"BackendSet", regexp.MustCompile(`^[\w-]{1,32}$`), func(lb *Balancer) *map[string]BackendSet { return &lb.BackendSets },
		func(s *BackendSet) *string { return &s.Name }, completeSet,
	}
	certificates = children[Certificate]{
		"Certificate", regexp.MustCompile(`^[\w-]{1,255}$`), func(lb *Balancer) *map[string]Certificate { return &lb.Certificates },
		func(cert *Certificate) *string { return &cert.Name }, completeCertificate,
	}
	ruleSets = children[RuleSet]{
		"RuleSet", regexp.MustCompile(`^\w{1,32}$`), func(lb *Balancer) *map[string]RuleSet { return &lb.RuleSets },
		func(s *RuleSet) *string { return &s.Name }, completeRuleSet,
	}
	hostnames = children[Hostname]{
		"Hostname", anyName, func(lb *Balancer) *map[string]Hostname { return &lb.Hostnames },
		func(h *Hostname) *string { return &h.Name }, func(*Cloud, Balancer, *Hostname) error { return nil },
	}
)

// publish adds the routes that create and delete, and those of List, Get and Update that are named.
func (k children[T]) publish(a *api, path string, verbs ...string) {
	a.add("Create"+k.noun, "POST"+path, k.create)
	a.add("Delete"+k.noun, "DELETE"+path+"/*", k.delete)
	if slices.Contains(verbs, "List") {
		a.add("List"+k.noun+"s", "GET"+path, k.list)
	}
	if slices.Contains(verbs, "Get") {
		a.add("Get"+k.noun, "GET"+path+"/*", func(c *Cloud, r *request) (any, error) { return k.get(c, r) })
	}
	if slices.Contains(verbs, "Update") {
		a.add("Update"+k.noun, "PUT"+path+"/*", k.update)
	}
}

func (k children[T]) need(lb *Balancer, name string) (T, error) {
	child, ok := (*k.of(lb))[name]
	if !ok {
		return child, errNotFound
	}
	return child, nil
}

// edit gives lb its own copy of the map, and returns that copy for changing.
func (k children[T]) edit(lb *Balancer) map[string]T {
	own := map[string]T{}
	maps.Copy(own, *k.of(lb))
	*k.of(lb) = own
	return own
}

func (k children[T]) put(c *Cloud, lb *Balancer, name string, child T) error {
	given := k.name(&child)
	if err := cmp.Or(
		check(k.names.MatchString(name), "The name %q of a %s must match %s.", name, k.noun, k.names),
		check(*given == "" || *given == name, "The %s under %q has the name %q.", k.noun, name, *given),
	); err != nil {
		return err
	}
	*given = name
	if err := k.complete(c, *lb, &child); err != nil {
		return err
	}
	k.edit(lb)[name] = child
	return nil
}

// putAll gives lb the children that a create request holds.
func (k children[T]) putAll(c *Cloud, lb *Balancer, asked Balancer) (err error) {
	all := *k.of(&asked)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		err = cmp.Or(err, k.put(c, lb, name, all[name]))
	}
	return err
}

func (k children[T]) list(c *Cloud, r *request) (any, error) {
	lb, err := c.readBalancer(r)
	if err != nil {
		return nil, err
	}
	return listChildren(c, r, sorted(*k.of(&lb)))
}

// listChildren does not page on an LB, whose lists of children take no page token.
func listChildren[T keyed](c *Cloud, r *request, rows []T) (any, error) {
	if r.kind() == LB {
		return rows, nil
	}
	return list(c, r, rows, nil)
}

func (k children[T]) get(c *Cloud, r *request) (T, error) {
	lb, err := c.readBalancer(r)
	child, childErr := k.need(&lb, r.params[1])
	return child, cmp.Or(err, childErr)
}

func (k children[T]) create(c *Cloud, r *request) (any, error) {
	return change(c, r, func(lb *Balancer, child T) error {
		if _, err := k.need(lb, child.key()); err == nil {
			return conflict("NotAuthorizedOrResourceAlreadyExists", "The %s %s already exists.", k.noun, child.key())
		}
		return k.put(c, lb, child.key(), child)
	})
}

// update replaces the child, so that every optional field which the request leaves out goes back to its default.
func (k children[T]) update(c *Cloud, r *request) (any, error) {
	return change(c, r, func(lb *Balancer, child T) error {
		if set, ok := any(child).(BackendSet); ok && lb.Kind == LB && set.Backends == nil {
			return missing("body.backends")
		}
		if _, err := k.need(lb, r.params[1]); err != nil {
			return err
		}
		return k.put(c, lb, r.params[1], child)
	})
}

func (k children[T]) delete(c *Cloud, r *request) (any, error) {
	return nil, c.submit(r, func(lb *Balancer) error {
		name := r.params[1]
		if k.noun == "Certificate" && lb.usesCertificate(name) {
			return conflict("Conflict", "The certificate %s is in use.", name)
		}
		_, err := k.need(lb, name)
		delete(k.edit(lb), name)
		return err
	})
}
