package api

import (
	"context"
	"path"
	"strings"

	"hawser.io/hawser/internal/provider/huawei/model"
)

// Try makes the call that needs the right. An empty listing that cannot be true counts as a refusal.
func (c *Client) Try(ctx context.Context, r Right) error {
	collection := strings.ReplaceAll(path.Base(r.call.path), "-", "_")
	if r.call.service == ecs {
		collection = "servers"
	}
	if c.scopingOf(collection).calls == nil {
		return c.do(ctx, r.call, nil, nil)
	}
	items, err := c.firstPage(ctx, r.call, collection)
	if err != nil || len(items) > 0 {
		return err
	}
	if collection == "publicips" {
		// These listings are the evidence. Their own trials report their failures.
		_, _ = c.Servers(ctx)
		_, _ = c.Balancers().List(ctx, nil)
	}
	return c.checkEmpty(ctx, r.call, collection)
}

// firstPage reads one page of a collection, in the way that the key allows.
func (c *Client) firstPage(ctx context.Context, r call, collection string) ([]model.Ref, error) {
	return inScope(ctx, c, r, collection, func(first call) ([]model.Ref, error) {
		var reply envelope
		if err := c.do(ctx, first, nil, &reply); err != nil {
			return nil, err
		}
		return unwrap[[]model.Ref](first, reply, collection)
	})
}
