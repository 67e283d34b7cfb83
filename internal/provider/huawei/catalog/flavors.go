package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/provider/huawei/model"
)

// Layer is the kind of listener that a flavor serves.
type Layer string

// The layers, as the cloud spells them.
const (
	L4 Layer = "L4"
	L7 Layer = "L7"
)

const elasticSuffix = "_elastic_max"

// sizes are the suffixes of flavor names, cheapest first.
// An elastic flavor is billed by use, and Open Telekom Cloud has withdrawn all of them but max.
var sizes = []string{"max", "small", "medium", "large", "extra-large"}

// Flavors lists a layer's flavors, the cheapest first.
func (c *Catalog) Flavors(ctx context.Context, layer Layer) ([]model.Flavor, error) {
	flavors, err := search(ctx, c.flavors, "flavors", func(f model.Flavor) bool {
		return f.Type == string(layer) || f.Type == string(layer)+elasticSuffix
	})
	slices.SortFunc(flavors, func(a, b model.Flavor) int { return cmp.Or(sizeOf(a)-sizeOf(b), strings.Compare(a.Name, b.Name)) })
	return flavors, err
}

// AwaitFlavors waits for the first listing of flavors, on which later look-ups can fall back.
func (c *Catalog) AwaitFlavors(ctx context.Context, timeout time.Duration) error {
	_, _, err := c.flavors.Within(ctx, time.Time{}, timeout)
	return err
}

func sizeOf(f model.Flavor) int {
	for size, ending := range sizes {
		if strings.HasSuffix(f.Name, "."+ending) {
			return size
		}
	}
	return len(sizes)
}

// Elastic reports whether a flavor is billed by use. A load balancer's two flavors should agree in this.
func Elastic(f model.Flavor) bool { return strings.HasSuffix(f.Type, elasticSuffix) }

// Larger reports whether a is known to carry more than b. An elastic flavor grows to the cloud's largest size.
func Larger(a, b model.Flavor) bool {
	switch {
	case Elastic(a) || Elastic(b):
		return !Elastic(b)
	case sizeOf(a) == len(sizes) || sizeOf(b) == len(sizes):
		return false
	}
	// Of one size, s2 is larger than s1.
	return cmp.Or(sizeOf(a)-sizeOf(b), strings.Compare(a.Name, b.Name)) > 0
}

// OnSale returns the id of the first elastic or fixed flavor that is not sold out, or "".
func OnSale(flavors []model.Flavor, elastic bool) string {
	for _, f := range flavors {
		if !f.SoldOut && Elastic(f) == elastic {
			return f.ID
		}
	}
	return ""
}
