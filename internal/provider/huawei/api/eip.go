package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func eipCall(op, method string, id ...string) call {
	path := "/v1/{project}/publicips"
	if len(id) > 0 {
		path += "/{}"
	}
	return call{service: vpc, op: op, method: method, path: path, args: id}
}

// EIPs lists every EIP of the project. It sends no filter, since not every cloud obeys them.
func (c *Client) EIPs(ctx context.Context) ([]model.EIP, error) {
	return list(ctx, c, eipCall("ListEIPs", http.MethodGet), "publicips", model.EIP.Key)
}

// EIP reads one EIP.
func (c *Client) EIP(ctx context.Context, id string) (model.EIP, error) {
	return one[model.EIP](ctx, c, eipCall("ShowEIP", http.MethodGet, id), "publicip", nil)
}

// CreateEIP allocates an address. It cannot be bound while it is [model.EIP.Allocating].
func (c *Client) CreateEIP(ctx context.Context, request model.EIPRequest) (model.EIP, error) {
	var reply struct {
		EIP model.EIP `json:"publicip"`
	}
	create := eipCall("CreateEIP", http.MethodPost)
	err := c.do(ctx, create, request, &reply)
	c.evidence.noteCreate(err)
	if err != nil {
		return model.EIP{}, err
	}
	if reply.EIP.ID == "" {
		return model.EIP{}, &cloud.Error{Op: "vpc " + create.op, Message: "the reply names no address"}
	}
	// The reply is shorter than a later read, and the caller tells the owner by these fields.
	e := reply.EIP
	e.Alias, e.BandwidthName, e.ShareType = request.EIP.Alias, request.Bandwidth.Name, request.Bandwidth.ShareType
	return e, nil
}

// BindEIP binds the address to a load balancer.
func (c *Client) BindEIP(ctx context.Context, id string, lb model.Balancer) error {
	if lb.Dedicated && c.Capabilities().BindsByInstance {
		_, err := one[model.Ref](ctx, c, instanceCall("AssociateEIP", "associate-instance", id), "publicip", eipInstance{"ELB", lb.ID})
		if !cloud.Is(err, cloud.NotOffered) {
			return err
		}
	}
	return c.setEIPPort(ctx, id, lb.PortID)
}

// UnbindEIP takes the address off a load balancer.
func (c *Client) UnbindEIP(ctx context.Context, id string, lb model.Balancer) error {
	if !lb.Dedicated || !c.Capabilities().BindsByInstance {
		return c.setEIPPort(ctx, id, "")
	}
	// The other call is no fallback: it would leave the address bound.
	err := c.do(ctx, instanceCall("DisassociateEIP", "disassociate-instance", id), nil, nil)
	if failure, ok := errors.AsType[*cloud.Error](err); ok && failure.Kind == cloud.NotOffered {
		failure.Remedy = "unbind the EIP from load balancer " + lb.ID + " in the console"
	}
	return err
}

type eipInstance struct {
	Type string `json:"associate_instance_type"`
	ID   string `json:"associate_instance_id"`
}

func instanceCall(op, action, id string) call {
	return call{service: vpc, op: op, method: http.MethodPost, path: "/v3/{project}/eip/publicips/{}/" + action, args: []string{id}}
}

// setEIPPort unbinds the address if portID is empty.
func (c *Client) setEIPPort(ctx context.Context, id, portID string) error {
	_, err := one[model.EIP](ctx, c, eipCall("BindEIP", http.MethodPut, id), "publicip", struct {
		PortID string `json:"port_id,omitzero"`
	}{portID})
	return err
}

// RenameEIP sets the alias, which must not be empty: a request without one unbinds the address.
func (c *Client) RenameEIP(ctx context.Context, id, alias string) (model.EIP, error) {
	if alias == "" {
		return model.EIP{}, &cloud.Error{Kind: cloud.Invalid, Op: "vpc RenameEIP", Message: "an empty alias would unbind the address"}
	}
	return one[model.EIP](ctx, c, eipCall("RenameEIP", http.MethodPut, id), "publicip", struct {
		Alias string `json:"alias"`
	}{alias})
}

// Bandwidth reads one bandwidth. An EIP does not show its charge mode.
func (c *Client) Bandwidth(ctx context.Context, id string) (model.Bandwidth, error) {
	request := call{service: vpc, op: "ShowBandwidth", method: http.MethodGet, path: "/v1/{project}/bandwidths/{}", args: []string{id}}
	return one[model.Bandwidth](ctx, c, request, "bandwidth", nil)
}

// RenameBandwidth names the bandwidth of an EIP that has its own.
func (c *Client) RenameBandwidth(ctx context.Context, id, name string) error {
	request := call{service: vpc, op: "RenameBandwidth", method: http.MethodPut, path: "/v1/{project}/bandwidths/{}", args: []string{id}}
	_, err := one[model.Ref](ctx, c, request, "bandwidth", struct {
		Name string `json:"name"`
	}{name})
	return needsAction(err, "vpc:bandwidths:update")
}

// DeleteEIP releases a free address for good.
func (c *Client) DeleteEIP(ctx context.Context, id string) error {
	return c.do(ctx, eipCall("DeleteEIP", http.MethodDelete, id), nil, nil)
}

type vpcQuotas struct {
	Resources []vpcQuota `json:"resources"`
}

type vpcQuota struct {
	Type  string `json:"type"`
	Limit int    `json:"quota"`
	Used  int    `json:"used"`
}

// EIPQuota reads how many EIPs the project may have. A value below 1 is no limit.
func (c *Client) EIPQuota(ctx context.Context) (int, error) {
	quota, err := c.eipQuota(ctx)
	return quota.Limit, err
}

func (c *Client) eipQuota(ctx context.Context) (vpcQuota, error) {
	const kind = "publicIp"
	request := call{service: vpc, op: "ListQuotas", method: http.MethodGet, path: "/v1/{project}/quotas", query: url.Values{"type": {kind}}}
	quotas, err := one[vpcQuotas](ctx, c, request, "quotas", nil)
	for _, resource := range quotas.Resources {
		if resource.Type == kind {
			return resource, nil
		}
	}
	return vpcQuota{}, err
}
