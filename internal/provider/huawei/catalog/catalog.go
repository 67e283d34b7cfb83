// Package catalog caches the subnets, zones, flavors and quotas that every Service needs.
package catalog

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
)

const (
	maxAge = 10 * time.Minute
	// missAge replaces maxAge if the cached listing lacks what was asked for.
	missAge = 2 * time.Second
)

// Catalog is safe for concurrent use.
type Catalog struct {
	subnets *cache.Value[[]model.Subnet]
	zones   *cache.Value[[][]api.Zone]
	flavors *cache.Value[[]model.Flavor]
	quotas  *cache.Value[model.Quotas]
	eips    *cache.Value[int]
	client  *api.Client
}

// New makes no call to the cloud.
func New(client *api.Client) *Catalog {
	return &Catalog{
		subnets: cache.New(client.Subnets), zones: cache.New(client.Zones), flavors: cache.New(client.Flavors),
		quotas: optional(client.Quotas), eips: optional(client.EIPQuota), client: client,
	}
}

// optional caches a refusal as the zero value.
func optional[T any](read func(context.Context) (T, error)) *cache.Value[T] {
	return cache.New(func(ctx context.Context) (T, error) {
		value, err := read(ctx)
		return value, cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered)
	})
}

// Prefetch starts the reads that a new dedicated load balancer needs, so that they overlap. Errors surface at the next look-up.
func (c *Catalog) Prefetch(ctx context.Context) {
	notBefore := time.Now().Add(-maxAge)
	c.subnets.Prefetch(ctx, notBefore)
	c.zones.Prefetch(ctx, notBefore)
	c.flavors.Prefetch(ctx, notBefore)
}

// get falls back on an older answer, so that members are still updated while the call fails.
func get[T any](ctx context.Context, v *cache.Value[T], age time.Duration) (T, error) {
	return v.GetOrStale(ctx, time.Now().Add(-age))
}

// search returns the matching items. It lists again if the cache has none.
func search[T any](ctx context.Context, v *cache.Value[[]T], what string, match func(T) bool) ([]T, error) {
	for _, age := range []time.Duration{maxAge, missAge} {
		items, err := get(ctx, v, age)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", what, err)
		}
		var found []T
		for _, item := range items {
			if match(item) {
				found = append(found, item)
			}
		}
		if len(found) > 0 {
			return found, nil
		}
	}
	return nil, nil
}

func only[T any](items []T, err error) (*T, error) {
	if len(items) != 1 {
		return nil, err
	}
	return &items[0], err
}

// Subnet finds a subnet by any of its three ids. It returns nil if there is none.
func (c *Catalog) Subnet(ctx context.Context, id string) (*model.Subnet, error) {
	return only(search(ctx, c.subnets, "subnets", func(s model.Subnet) bool {
		return id != "" && (s.NetworkID == id || s.IPv4SubnetID == id || s.IPv6SubnetID == id)
	}))
}

// SubnetOf finds the one subnet that holds an address, in a VPC or, with an empty vpcID, in the project.
// It returns nil if there is none, or if several VPCs have one.
func (c *Catalog) SubnetOf(ctx context.Context, vpcID string, addr netip.Addr) (*model.Subnet, error) {
	return only(search(ctx, c.subnets, "subnets", func(s model.Subnet) bool {
		return (vpcID == "" || s.VPCID == vpcID) && (s.CIDR.Contains(addr) || s.CIDRv6.Contains(addr))
	}))
}

// Zones returns the sets of zones that are on sale for all the layers. A load balancer runs within one set.
func (c *Catalog) Zones(ctx context.Context, layers []Layer) ([][]string, error) {
	sets, err := get(ctx, c.zones, maxAge)
	if err != nil {
		return nil, fmt.Errorf("listing zones: %w", err)
	}
	var usable [][]string
	for _, set := range sets {
		var codes []string
		for _, zone := range set {
			lacks := func(layer Layer) bool { return len(zone.Layers) > 0 && !slices.Contains(zone.Layers, string(layer)) }
			if zone.State == "ACTIVE" && !slices.ContainsFunc(layers, lacks) {
				codes = append(codes, zone.Code)
			}
		}
		if len(codes) > 0 {
			usable = append(usable, codes)
		}
	}
	return usable, nil
}

// FindSecurityPolicy fails unless the custom security policy can be read. It needs no cache, since it is called only
// while a listener lacks the policy.
func (c *Catalog) FindSecurityPolicy(ctx context.Context, id string) error {
	_, err := c.client.SecurityPolicy(ctx, id)
	return err
}
