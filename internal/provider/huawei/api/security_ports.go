package api

import (
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// SecuredPort is a network interface with its security groups.
type SecuredPort struct {
	ID       string   `json:"id"`
	DeviceID string   `json:"device_id"`
	GroupIDs []string `json:"security_groups"`
	FixedIPs []struct {
		Address string `json:"ip_address"`
	} `json:"fixed_ips"`
}

// Key returns the id.
func (p SecuredPort) Key() string { return p.ID }

// SecuredPorts reads and changes the security groups of ports. It is safe for concurrent use.
type SecuredPorts struct {
	client *Client
	// lacking records whether editPort and editGroup are not offered on this cloud.
	lacking [2]cache.Refusal
}

// SecuredPorts returns the API for ports' security groups.
func (c *Client) SecuredPorts() *SecuredPorts { return &SecuredPorts{client: c} }

// All lists the project's ports.
func (s *SecuredPorts) All(ctx context.Context) ([]SecuredPort, error) {
	return list(ctx, s.client, listPorts, "ports", SecuredPort.Key)
}

// In lists the ports that have a group.
func (s *SecuredPorts) In(ctx context.Context, groupID string) ([]SecuredPort, error) {
	ports, err := list(ctx, s.client, listPorts.filtered("security_groups", groupID), "ports", SecuredPort.Key)
	return slices.DeleteFunc(ports, func(p SecuredPort) bool { return !slices.Contains(p.GroupIDs, groupID) }), err
}

// Get reads one port.
func (s *SecuredPorts) Get(ctx context.Context, id string) (SecuredPort, error) {
	return one[SecuredPort](ctx, s.client, showPort(id), "port", nil)
}

// Set attaches or detaches a group. The port's other groups stay.
func (s *SecuredPorts) Set(ctx context.Context, portID, groupID string, attached bool) error {
	for i, way := range []func(context.Context, string, string, bool) error{s.editPort, s.editGroup} {
		if s.lacking[i].Recent() {
			continue
		}
		err := way(ctx, portID, groupID, attached)
		if !cloud.Is(err, cloud.NotOffered) {
			return err
		}
		s.lacking[i].Record()
	}
	return s.rewrite(ctx, portID, groupID, attached)
}

type portGroups struct {
	GroupIDs []string `json:"security_groups"`
}

// editPort is Huawei Cloud's call.
func (s *SecuredPorts) editPort(ctx context.Context, portID, groupID string, attached bool) error {
	r := vpc.put("RemoveSecurityGroups", "/v3/{project}/ports/{}/remove-security-groups", portID)
	if attached {
		r.op, r.path = "AddSecurityGroups", "/v3/{project}/ports/{}/insert-security-groups"
	}
	_, err := one[SecuredPort](ctx, s.client, r, "port", portGroups{[]string{groupID}})
	return err
}

// editGroup is Open Telekom Cloud's call, which reports failures inside a 200.
func (s *SecuredPorts) editGroup(ctx context.Context, portID, groupID string, attached bool) error {
	r := vpc.post("BindSecurityGroup", "/v2.0/{project}/security-groups/{}/instance/action", groupID)
	body := struct {
		Ports  []model.Ref `json:"ports"`
		Action string      `json:"action"`
	}{[]model.Ref{{ID: portID}}, "remove"}
	if attached {
		body.Action = "add"
	}
	var reply struct {
		Failures []errorBody `json:"fail"`
	}
	if err := s.client.do(ctx, r, body, &reply); err != nil || len(reply.Failures) == 0 {
		return err
	}
	return r.fail(cloud.Invalid, "%s", redact(reply.Failures[0].ErrorCode+" "+reply.Failures[0].ErrorMsg))
}

func (s *SecuredPorts) rewrite(ctx context.Context, portID, groupID string, attached bool) error {
	done := make(chan struct{})
	for {
		other, busy := s.client.rewriting.LoadOrStore(portID, done)
		if !busy {
			break
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return &cloud.Error{Op: "vpc UpdatePort", Err: ctx.Err()}
		}
	}
	defer close(done)
	defer s.client.rewriting.Delete(portID)
	port, err := s.Get(ctx, portID)
	if err != nil || slices.Contains(port.GroupIDs, groupID) == attached {
		return err
	}
	_, err = one[SecuredPort](ctx, s.client, updatePort(portID), "port", portGroups{port.With(groupID, attached).GroupIDs})
	return err
}

// With returns a copy with the group attached or detached.
func (p SecuredPort) With(groupID string, attached bool) SecuredPort {
	p.GroupIDs = slices.DeleteFunc(slices.Clone(p.GroupIDs), func(id string) bool { return id == groupID })
	if attached {
		p.GroupIDs = append(p.GroupIDs, groupID)
	}
	return p
}
