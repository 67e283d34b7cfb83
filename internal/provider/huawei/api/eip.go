package api

import (
	"context"
	"net/url"
	"strconv"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

const (
	eipsPath      = "/v1/{project}/publicips"
	eipPath       = eipsPath + "/{}"
	eipV3Path     = "/v3/{project}/eip/publicips/{}"
	bandwidthPath = "/v1/{project}/bandwidths/{}"
)

// EIPs lists every EIP of the project. It sends no filter, since not every cloud obeys them.
func (c *Client) EIPs(ctx context.Context) ([]model.EIP, error) {
	return list(ctx, c, vpc.get("ListEIPs", eipsPath), "publicips", model.EIP.Key)
}

// EIPsByID reads one page, which may lack some of these EIPs and hold others: not every cloud obeys the filter.
func (c *Client) EIPsByID(ctx context.Context, ids []string) ([]model.EIP, error) {
	r := vpc.get("ListEIPs", eipsPath)
	r.query = url.Values{"id": ids, "limit": {strconv.Itoa(pageSize)}}
	if c.scope.inUse() {
		r = r.filtered(projectFilter, allProjects)
	}
	return readItems[model.EIP](ctx, c, r, "publicips")
}

// EIP reads one EIP.
func (c *Client) EIP(ctx context.Context, id string) (model.EIP, error) {
	return one[model.EIP](ctx, c, vpc.get("ShowEIP", eipPath, id), "publicip", nil)
}

// CreateEIP allocates an address. It cannot be bound while it is [model.EIP.Allocating].
func (c *Client) CreateEIP(ctx context.Context, request model.EIPRequest) (model.EIP, error) {
	var reply struct {
		EIP model.EIP `json:"publicip"`
	}
	create := vpc.post("CreateEIP", eipsPath)
	err := c.do(ctx, create, request, &reply)
	c.evidence.noteCreate(err)
	if err != nil {
		return model.EIP{}, err
	}
	if reply.EIP.ID == "" {
		return model.EIP{}, create.fail(cloud.OutcomeUnknown, "the reply names no address")
	}
	// The reply omits these fields, and the caller needs them to recognise the owner.
	e := reply.EIP
	e.Alias, e.BandwidthName, e.ShareType = request.EIP.Alias, request.Bandwidth.Name, request.Bandwidth.ShareType
	return e, nil
}

// BindEIP binds the address to a load balancer.
func (c *Client) BindEIP(ctx context.Context, id string, lb model.Balancer) error {
	if lb.Dedicated && c.Capabilities().BindsByInstance {
		_, err := one[model.Ref](ctx, c, vpc.post("AssociateEIP", eipV3Path+"/associate-instance", id), "publicip", eipInstance{"ELB", lb.ID})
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
	// Do not fall back to setEIPPort: it would leave the address bound.
	err := c.do(ctx, vpc.post("DisassociateEIP", eipV3Path+"/disassociate-instance", id), nil, nil)
	return withRemedy(err, cloud.NotOffered, "unbind the EIP from load balancer "+lb.ID+" in the console")
}

type eipInstance struct {
	Type string `json:"associate_instance_type"`
	ID   string `json:"associate_instance_id"`
}

// setEIPPort unbinds the address if portID is empty.
func (c *Client) setEIPPort(ctx context.Context, id, portID string) error {
	_, err := one[model.EIP](ctx, c, vpc.put("BindEIP", eipPath, id), "publicip", struct {
		PortID string `json:"port_id,omitzero"`
	}{portID})
	return err
}

// RenameEIP sets the alias, which must not be empty: a request without one unbinds the address.
func (c *Client) RenameEIP(ctx context.Context, id, alias string) (model.EIP, error) {
	r := vpc.put("RenameEIP", eipPath, id)
	if alias == "" {
		return model.EIP{}, r.fail(cloud.Invalid, "an empty alias would unbind the address")
	}
	return one[model.EIP](ctx, c, r, "publicip", struct {
		Alias string `json:"alias"`
	}{alias})
}

// Bandwidth reads one bandwidth. An EIP does not show its charge mode.
func (c *Client) Bandwidth(ctx context.Context, id string) (model.Bandwidth, error) {
	r := vpc.get("ShowBandwidth", bandwidthPath, id)
	return one[model.Bandwidth](ctx, c, r, "bandwidth", nil)
}

// RenameBandwidth renames an EIP's dedicated bandwidth.
func (c *Client) RenameBandwidth(ctx context.Context, id, name string) error {
	r := vpc.put("RenameBandwidth", bandwidthPath, id)
	_, err := one[model.Ref](ctx, c, r, "bandwidth", struct {
		Name string `json:"name"`
	}{name})
	return needsAction(err, "vpc:bandwidths:update")
}

// DeleteEIP releases a free address for good.
func (c *Client) DeleteEIP(ctx context.Context, id string) error {
	return c.do(ctx, vpc.delete("DeleteEIP", eipPath, id), nil, nil)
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
	r := vpc.get("ListQuotas", "/v1/{project}/quotas").filtered("type", kind)
	quotas, err := one[vpcQuotas](ctx, c, r, "quotas", nil)
	for _, resource := range quotas.Resources {
		if resource.Type == kind {
			return resource, nil
		}
	}
	return vpcQuota{}, err
}
