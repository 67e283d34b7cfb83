package api

import (
	"context"
	"encoding/json"
	"net/http"

	"hawser.io/hawser/internal/cloudapi/rotation"
	"hawser.io/hawser/internal/provider/oci/config"
)

// NewValidator returns a check of new credentials. If they pass, the Client switches to them.
func (c *Client) NewValidator(credentials config.Credentials) rotation.Validator {
	signer, err := c.Signer.Candidate(credentials)
	if err != nil {
		return func(context.Context) error { return err }
	}
	candidate := &Client{Signer: signer, config: c.config, transport: c.transport}
	reads := []rotation.Read[*Client]{c.firstOf("instances", listInstances)}
	if !c.config.LoadBalancer.Disabled {
		reads = append(reads,
			c.firstOf("load-balancers", LB.at(http.MethodGet, "ListLoadBalancers")),
			c.firstOf("network-load-balancers", NLB.at(http.MethodGet, "ListNetworkLoadBalancers")))
	}
	return func(ctx context.Context) error {
		err := rotation.Validate(ctx, candidate, c, reads)
		if err == nil {
			c.Signer.Adopt(signer)
		}
		return err
	}
}

var listInstances = coreAPI.get("ListInstances", "instances")

// TryInstances checks that the credentials may list instances.
func (c *Client) TryInstances(ctx context.Context) error { return c.tryListing(ctx, listInstances) }

func (c *Client) firstOf(resource string, listing call) rotation.Read[*Client] {
	return rotation.Read[*Client]{
		Permission: "inspect " + resource + " in the compartment " + c.config.Compartment,
		Call:       func(ctx context.Context, client *Client) error { return client.tryListing(ctx, listing) },
	}
}

func (c *Client) tryListing(ctx context.Context, listing call) error {
	_, _, err := read[page[json.RawMessage]](ctx, c, listing.in(c.config.Compartment).where("limit", "1"), nil)
	return err
}
