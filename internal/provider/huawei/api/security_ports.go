package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	"hawser.io/hawser/internal/cloud"
)

// SecuredPort is a network interface with its security groups.
type SecuredPort struct {
	ID       string   `json:"id"`
	GroupIDs []string `json:"security_groups"`
}

// Key returns the id.
func (p SecuredPort) Key() string { return p.ID }

// SecuredPorts reads and changes the security groups of ports. It is safe for concurrent use.
type SecuredPorts struct {
	client *Client
	// lacking counts the ways to change a port that this cloud has turned out not to offer.
	lacking atomic.Int32
}

// SecuredPorts makes no call.
func (c *Client) SecuredPorts() *SecuredPorts { return &SecuredPorts{client: c} }

// In lists the ports that have a group.
func (s *SecuredPorts) In(ctx context.Context, groupID string) ([]SecuredPort, error) {
	r := call{service: vpc, op: "ListPorts", method: http.MethodGet, path: "/v2.0/ports", query: url.Values{"security_groups": {groupID}}}
	ports, err := list(ctx, s.client, r, "ports", SecuredPort.Key)
	return slices.DeleteFunc(ports, func(p SecuredPort) bool { return !slices.Contains(p.GroupIDs, groupID) }), err
}

// Get reads one port.
func (s *SecuredPorts) Get(ctx context.Context, id string) (SecuredPort, error) {
	r := call{service: vpc, op: "ShowPort", method: http.MethodGet, path: "/v2.0/ports/{}", args: []string{id}}
	port, err := one[SecuredPort](ctx, s.client, r, "port", nil)
	// The Neutron paths name a fault by its type instead of a code.
	if failure, ok := errors.AsType[*cloud.Error](err); ok && failure.Status == http.StatusNotFound && slices.Contains([]string{"PortNotFound", "NotFound"}, failure.Code) {
		failure.Kind = cloud.NotFound
	}
	return port, err
}

// Set adds a group to a port or takes it off, and leaves the port's other groups alone.
func (s *SecuredPorts) Set(ctx context.Context, portID, groupID string, attached bool) error {
	ways := []func(context.Context, string, string, bool) error{s.editPort, s.editGroup, s.rewrite}
	for {
		way := s.lacking.Load()
		err := ways[way](ctx, portID, groupID, attached)
		if !cloud.Is(err, cloud.NotOffered) || int(way) == len(ways)-1 {
			return err
		}
		s.lacking.CompareAndSwap(way, way+1)
	}
}

type portGroups struct {
	GroupIDs []string `json:"security_groups"`
}

// editPort is Huawei Cloud's call.
func (s *SecuredPorts) editPort(ctx context.Context, portID, groupID string, attached bool) error {
	r := call{service: vpc, op: "RemoveSecurityGroups", method: http.MethodPut, path: "/v3/{project}/ports/{}/remove-security-groups", args: []string{portID}}
	if attached {
		r.op, r.path = "AddSecurityGroups", "/v3/{project}/ports/{}/insert-security-groups"
	}
	_, err := one[SecuredPort](ctx, s.client, r, "port", portGroups{[]string{groupID}})
	return err
}

// editGroup is Open Telekom Cloud's call, which reports failures inside a 200.
func (s *SecuredPorts) editGroup(ctx context.Context, portID, groupID string, attached bool) error {
	r := call{service: vpc, op: "BindSecurityGroup", method: http.MethodPost, path: "/v2.0/{project}/security-groups/{}/instance/action", args: []string{groupID}}
	body := struct {
		Ports  []Ref  `json:"ports"`
		Action string `json:"action"`
	}{[]Ref{{ID: portID}}, "remove"}
	if attached {
		body.Action = "add"
	}
	var reply struct {
		Failures []faultBody `json:"fail"`
	}
	if err := s.client.do(ctx, r, body, &reply); err != nil || len(reply.Failures) == 0 {
		return err
	}
	return r.fail(cloud.Invalid, "%s", clean(reply.Failures[0].ErrorCode+" "+reply.Failures[0].ErrorMsg))
}

func (s *SecuredPorts) rewrite(ctx context.Context, portID, groupID string, attached bool) error {
	select {
	case s.client.rewriting <- struct{}{}:
		defer func() { <-s.client.rewriting }()
	case <-ctx.Done():
		return &cloud.Error{Op: "vpc UpdatePort", Err: ctx.Err()}
	}
	port, err := s.Get(ctx, portID)
	if err != nil || slices.Contains(port.GroupIDs, groupID) == attached {
		return err
	}
	r := call{service: vpc, op: "UpdatePort", method: http.MethodPut, path: "/v2.0/ports/{}", args: []string{portID}}
	_, err = one[SecuredPort](ctx, s.client, r, "port", portGroups{port.With(groupID, attached).GroupIDs})
	return err
}

// With returns a copy of the port that has the group, or lacks it.
func (p SecuredPort) With(groupID string, attached bool) SecuredPort {
	p.GroupIDs = slices.DeleteFunc(slices.Clone(p.GroupIDs), func(id string) bool { return id == groupID })
	if attached {
		p.GroupIDs = append(p.GroupIDs, groupID)
	}
	return p
}
