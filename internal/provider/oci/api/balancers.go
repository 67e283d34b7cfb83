package api

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
)

// Kind is LB or NLB.
type Kind string

// The kinds, spelt as in the annotation.
const (
	LB  Kind = "lb"
	NLB Kind = "nlb"
)

// Kinds lists every Kind.
var Kinds = []Kind{LB, NLB}

// KindOf reads the kind from a balancer's OCID.
func KindOf(id string) Kind {
	if strings.HasPrefix(id, "ocid1.networkloadbalancer.") {
		return NLB
	}
	return LB
}

// Noun names the kind in messages.
func (k Kind) Noun() string { return ByKind(k, "load balancer", "network load balancer") }

// ByKind returns the value for an LB or the one for an NLB.
func ByKind[T any](k Kind, lb, nlb T) T {
	if k == NLB {
		return nlb
	}
	return lb
}

func (k Kind) name() string { return ByKind(k, "LoadBalancer", "NetworkLoadBalancer") }

// at builds a call to a path under the kind's collection.
func (k Kind) at(method, op string, path ...string) call {
	return service(k).call(method, op, slices.Concat([]string{ByKind(k, "loadBalancers", "networkLoadBalancers")}, path)...)
}

// Balancers lists a compartment's balancers of one kind, each with its children.
func (c *Client) Balancers(ctx context.Context, kind Kind, compartment string) ([]Balancer, error) {
	balancers, err := list[Balancer](ctx, c, kind.at(http.MethodGet, "List"+kind.name()+"s").in(compartment))
	for i := range balancers {
		balancers[i].Kind = kind
	}
	return balancers, err
}

// Balancer reads one balancer.
func (c *Client) Balancer(ctx context.Context, id string) (Balancer, error) {
	b, _, err := c.BalancerWithEtag(ctx, id)
	return b, err
}

// BalancerWithEtag also returns the etag, which covers the balancer and all its children.
func (c *Client) BalancerWithEtag(ctx context.Context, id string) (Balancer, string, error) {
	kind := KindOf(id)
	b, etag, err := oneWithEtag[Balancer](ctx, c, kind.at(http.MethodGet, "Get"+kind.name(), id), nil)
	b.Kind = kind
	return b, etag, err
}

// Write is a change to a balancer. It runs as a work request, which can fail later.
type Write struct {
	Kind Kind
	call call
	body any
	// child and name are set for a delete of a child.
	child Child
	name  string
}

// Deletes reports whether the write is a delete, and of which child. child is empty for the balancer itself.
func (w Write) Deletes() (child Child, name string, deletes bool) {
	return w.child, w.name, w.call.method == http.MethodDelete
}

// IfMatch makes the cloud refuse the write unless the balancer still has that etag.
func (w Write) IfMatch(etag string) Write {
	w.call.etag = etag
	return w
}

// Submit sends a write and returns its work request's id. A retry token, if given, makes it idempotent.
func (c *Client) Submit(ctx context.Context, w Write, token string) (string, error) {
	w.call.token = token
	reply, err := c.send(ctx, w.call, w.body)
	id := reply.Header.Get("Opc-Work-Request-Id")
	if err == nil && id == "" {
		err = w.call.fail(cloud.OutcomeUnknown, "the reply names no work request")
	}
	return id, err
}

func write(id, method, op string, body any, path ...string) Write {
	kind := KindOf(id)
	return Write{Kind: kind, call: kind.at(method, op, slices.Concat([]string{id}, path)...), body: body}
}

// Create makes a balancer with all its children.
func Create(kind Kind, tree CreateRequest) Write {
	listeners, sets := map[string]Listener{}, map[string]BackendSet{}
	for name, l := range tree.Listeners {
		l.Name = ByKind(kind, "", name)
		listeners[name] = l
	}
	for name, s := range tree.Sets {
		sets[name] = s.toSend("")
	}
	tree.Listeners, tree.Sets = listeners, sets
	return Write{Kind: kind, call: kind.at(http.MethodPost, "Create"+kind.name()), body: tree}
}

// Delete removes a balancer with all its children.
func Delete(id string) Write { return write(id, http.MethodDelete, "Delete"+KindOf(id).name(), nil) }

// attributesUpdate always sends the tags, so that the last one can be removed.
type attributesUpdate struct {
	Attributes
	Tags Tags `json:"freeformTags"`
}

// UpdateAttributes replaces a balancer's name, tags and address families.
func UpdateAttributes(id string, to Attributes) Write {
	update := attributesUpdate{to, to.Tags}
	if update.Tags == nil {
		update.Tags = Tags{}
	}
	return write(id, http.MethodPut, "Update"+KindOf(id).name(), update)
}

// UpdateShape changes an LB's bandwidth.
func UpdateShape(id string, to Shape) Write {
	return write(id, http.MethodPut, "UpdateLoadBalancerShape", to, "updateShape")
}

type groupsUpdate struct {
	Groups []string `json:"networkSecurityGroupIds"`
}

// UpdateGroups replaces the NSGs that a balancer is in.
func UpdateGroups(id string, to []string) Write {
	return write(id, http.MethodPut, "UpdateNetworkSecurityGroups", groupsUpdate{append([]string{}, to...)}, groups)
}

// Child is a kind of sub-resource of a balancer.
type Child string

// The kinds of Child.
const (
	ListenerChild    Child = "Listener"
	SetChild         Child = "BackendSet"
	CertificateChild Child = "Certificate"
	RuleSetChild     Child = "RuleSet"
)

func (c Child) collection() string { return strings.ToLower(string(c[:1])) + string(c[1:]) + "s" }

// put creates a child, with its name in the body, or replaces one, with its name in the path.
func (c Child) put(id, name string, exists bool, body func(name string) any) Write {
	if exists {
		return write(id, http.MethodPut, "Update"+string(c), body(""), c.collection(), name)
	}
	return write(id, http.MethodPost, "Create"+string(c), body(name), c.collection())
}

// DeleteChild deletes a child that no other child uses.
func DeleteChild(id string, child Child, name string) Write {
	w := write(id, http.MethodDelete, "Delete"+string(child), nil, child.collection(), name)
	w.child, w.name = child, name
	return w
}

// PutListener creates or replaces a listener.
func PutListener(id string, l Listener, exists bool) Write {
	return ListenerChild.put(id, l.Name, exists, func(name string) any { l.Name = name; return l })
}

// PutSet creates or replaces a backend set with all its backends.
func PutSet(id string, s BackendSet, exists bool) Write {
	return SetChild.put(id, s.Name, exists, func(name string) any { return s.toSend(name) })
}

// PutRuleSet creates or replaces a rule set.
func PutRuleSet(id string, s RuleSet, exists bool) Write {
	return RuleSetChild.put(id, s.Name, exists, func(name string) any { s.Name = name; return s })
}

// AddCertificate uploads a bundle. Bundles are immutable.
func AddCertificate(id string, c Certificate) Write {
	return CertificateChild.put(id, c.Name, false, func(string) any { return c })
}

func (s BackendSet) toSend(name string) BackendSet {
	s.Name, s.Backends = name, append([]Backend{}, s.Backends...)
	for i := range s.Backends {
		s.Backends[i].Name = ""
	}
	return s
}
