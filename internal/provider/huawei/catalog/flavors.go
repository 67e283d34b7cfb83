package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"hawser.io/hawser/internal/provider/huawei/api"
)

// Layer is the kind of listener that a flavor carries.
type Layer string

// The layers, as the cloud spells them.
const (
	L4 Layer = "L4"
	L7 Layer = "L7"
)

const elasticSuffix = "_elastic_max"

// Flavors lists a layer's flavors, the preferred one first: elastic or fixed as asked, then the smallest.
func (c *Catalog) Flavors(ctx context.Context, layer Layer, elastic bool) ([]api.Flavor, error) {
	flavors, err := search(ctx, c.flavors, "flavors", func(f api.Flavor) bool {
		return f.Type == string(layer) || f.Type == string(layer)+elasticSuffix
	})
	penalty := func(f api.Flavor) int {
		n := 0
		for _, bad := range []bool{f.SoldOut, Elastic(f) != elastic, !strings.Contains(f.Name, "small")} {
			if n *= 2; bad {
				n++
			}
		}
		return n
	}
	slices.SortFunc(flavors, func(a, b api.Flavor) int { return cmp.Or(penalty(a)-penalty(b), strings.Compare(a.Name, b.Name)) })
	return flavors, err
}

// Elastic reports whether a flavor is billed by use. A load balancer's two flavors must agree in this.
func Elastic(f api.Flavor) bool { return strings.HasSuffix(f.Type, elasticSuffix) }
