package api

import (
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file holds the calls that resize and tag what exists.

const eipTagsPath = "/v2.0/{project}/publicips/{}/tags"

type zoneList struct {
	Zones []string `json:"availability_zone_list"`
}

// AddZones lets a dedicated load balancer run in further zones.
func (c *Client) AddZones(ctx context.Context, id string, zones []string) (model.Balancer, error) {
	var reply struct {
		Balancer model.Balancer `json:"loadbalancer"`
	}
	err := c.do(ctx, elb.post("AddZones", elbPath+"loadbalancers/{}/availability-zone/batch-add", id), zoneList{zones}, &reply)
	err = withRemedy(err, cloud.NotOffered, "this cloud sets zones only at creation; restore the value, or create a new Service")
	return reply.Balancer, needsAction(err, "elb:loadbalancers:put")
}

// UpdateBandwidth resizes an EIP's own bandwidth, or changes how it is billed.
func (c *Client) UpdateBandwidth(ctx context.Context, id string, fields model.BandwidthFields) (model.Bandwidth, error) {
	bandwidth, err := one[model.Bandwidth](ctx, c, vpc.put("UpdateBandwidth", bandwidthPath, id), "bandwidth", fields)
	return bandwidth, needsAction(err, "vpc:bandwidths:update")
}

type tagList struct {
	Tags []model.Tag `json:"tags"`
}

// EIPTags reads the tags of an EIP.
func (c *Client) EIPTags(ctx context.Context, id string) ([]model.Tag, error) {
	var reply tagList
	err := c.do(ctx, vpc.get("ShowEIPTags", eipTagsPath, id), nil, &reply)
	return reply.Tags, needsAction(err, "vpc:publicipTags:get")
}

// TagEIP adds tags to an EIP or removes them.
func (c *Client) TagEIP(ctx context.Context, id string, action TagAction, tags []model.Tag) error {
	err := c.do(ctx, vpc.post("TagEIP", eipTagsPath+"/action", id), tagRequest{action, tags}, nil)
	return needsAction(err, "vpc:publicipTags:"+string(action))
}
