package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/setting"
)

var bothLayers = []catalog.Layer{catalog.L4, catalog.L7}

type flavors struct {
	// chosen has the flavors that the Service names, and those that its ports need but the load balancer lacks.
	chosen flavorIDs
	// fallback has a fixed flavor for each elastic one that Hawser chose itself.
	fallback flavorIDs
	// spare is for a layer that a new load balancer does not need yet, and could not get later.
	spare flavorIDs
}

type flavorIDs map[catalog.Layer]string

func (f flavorIDs) ids() state.Flavors { return state.Flavors{L4: f[catalog.L4], L7: f[catalog.L7]} }

// layers lists the layers that the Service's listeners need.
// A frozen port counts only for a new load balancer, since not every cloud can add a layer later.
func (b *builder) layers() []catalog.Layer {
	return slices.DeleteFunc(slices.Clone(bothLayers), func(layer catalog.Layer) bool {
		return !b.anyPort(func(p *port) bool { return layerOf(p.Listener) == layer && (!p.Frozen || b.isNew()) })
	})
}

func layerOf(protocol model.Protocol) catalog.Layer {
	if protocol.IsHTTP() {
		return catalog.L7
	}
	return catalog.L4
}

// lacksFlavor is false for a load balancer without any flavor, which some regions have.
func (in *input) lacksFlavor(layer catalog.Layer) bool {
	return in.isNew() || in.flavorOf(layer) == "" && in.lb.L4FlavorID+in.lb.L7FlavorID != ""
}

func (in *input) flavorOf(layer catalog.Layer) string {
	if layer == catalog.L4 {
		return in.lb.L4FlavorID
	}
	return in.lb.L7FlavorID
}

func (in *input) flavorSettings(layer catalog.Layer) (id, name setting.Value[string]) {
	if layer == catalog.L4 {
		return in.spec.Balancer.L4Flavor, in.spec.Balancer.L4FlavorName
	}
	return in.spec.Balancer.L7Flavor, in.spec.Balancer.L7FlavorName
}

// resolveFlavors picks a flavor for each layer that the ports need or an annotation names. Without any, a new load
// balancer gets the region's default, which may be billed for both layers.
func (b *builder) resolveFlavors(ctx context.Context) error {
	if !b.dedicated() || b.frozen || b.have.OnExistingLB() {
		return nil
	}
	b.flavors = flavors{flavorIDs{}, flavorIDs{}, flavorIDs{}}
	missing := slices.DeleteFunc(b.layers(), func(layer catalog.Layer) bool { return !b.lacksFlavor(layer) })
	for _, layer := range bothLayers {
		if err := b.resolveNamedFlavor(ctx, layer, slices.Contains(missing, layer)); err != nil {
			return err
		}
	}
	unnamed := slices.DeleteFunc(missing, func(layer catalog.Layer) bool { return b.flavors.chosen[layer] != "" })
	if len(unnamed) == 0 || b.frozen {
		return nil
	}
	offered := map[catalog.Layer][]model.Flavor{}
	for _, layer := range bothLayers {
		flavors, err := b.Lookups.Flavors(ctx, layer)
		if err != nil {
			id, _ := b.flavorSettings(unnamed[0])
			return fmt.Errorf("choosing a flavor needs the IAM actions elb:flavors:*, or the flavor's id in %s: %w", id.Key, err)
		}
		offered[layer] = flavors
	}
	b.chooseFlavors(unnamed, offered)
	return nil
}

func (b *builder) resolveNamedFlavor(ctx context.Context, layer catalog.Layer, useDefault bool) error {
	id, name := b.flavorSettings(layer)
	if id.Annotated() || id.Given && useDefault {
		b.flavors.chosen[layer] = id.V
	}
	if !name.Annotated() && (!name.Given || !useDefault) {
		return nil
	}
	flavors, err := b.Lookups.Flavors(ctx, layer)
	if err != nil {
		return err
	}
	switch flavor := model.Find(flavors, func(f model.Flavor) bool { return strings.EqualFold(f.Name, name.V) }); {
	case flavor == nil:
		names := model.Texts(flavors, func(f model.Flavor) string { return f.Name })
		b.freeze(cloud.ReasonInvalidSetting, "%s=%q: this region has no such flavor; use one of %s", name.Key, name.Text, strings.Join(names, ", "))
	case id.Annotated() && id.V != flavor.ID:
		b.freeze(cloud.ReasonInvalidSetting, "%s=%q: contradicts %s=%q; remove one of the two", name.Key, name.Text, id.Key, id.V)
	default:
		b.flavors.chosen[layer] = flavor.ID
	}
	return nil
}

// chooseFlavors prefers elastic flavors, which cost only what is used, to the smallest fixed ones.
// If one layer has to be fixed, so is the other.
func (b *builder) chooseFlavors(layers []catalog.Layer, offered map[catalog.Layer][]model.Flavor) {
	if len(offered[catalog.L4])+len(offered[catalog.L7]) == 0 {
		// Some regions have no flavors, so there is no id that the user could give.
		b.WarnOnce(cloud.ReasonUnusable,
			"the cloud lists no flavors, so it chooses them itself; check in the console that it bills no layer that the Service does not use")
		return
	}
	elastic := true
	for _, layer := range bothLayers {
		settled := cmp.Or(b.flavorOf(layer), b.flavors.chosen[layer])
		hasFixed := slices.ContainsFunc(offered[layer], func(f model.Flavor) bool { return f.ID == settled && !catalog.Elastic(f) })
		getsFixed := slices.Contains(layers, layer) && catalog.OnSale(offered[layer], true) == ""
		elastic = elastic && !hasFixed && !getsFixed
	}
	for _, layer := range layers {
		chosen := cmp.Or(catalog.OnSale(offered[layer], elastic), catalog.OnSale(offered[layer], !elastic))
		if chosen == "" {
			b.reportSoldOut(layer)
		}
		b.flavors.chosen[layer] = chosen
		if fixed := catalog.OnSale(offered[layer], false); fixed != chosen {
			b.flavors.fallback[layer] = fixed
		}
	}
	if !b.can.FixedLayers || !b.isNew() || !elastic {
		return
	}
	// An elastic flavor is billed by use, so it can wait for a port. A fixed one would double the bill.
	for _, layer := range bothLayers {
		if b.flavors.chosen[layer] == "" {
			b.flavors.spare[layer] = catalog.OnSale(offered[layer], true)
		}
	}
}

// reportSoldOut freezes the layer's ports. A new load balancer waits, since not every cloud can add a layer later.
func (b *builder) reportSoldOut(layer catalog.Layer) {
	b.frozen = b.frozen || b.isNew()
	for _, p := range b.ports {
		if layerOf(p.Listener) == layer {
			b.freezePort(p, cloud.ReasonUnusable,
				"port %s needs a flavor, but no layer %s flavor is on sale in this region; try later, or ask the cloud's support", p, layer[1:])
		}
	}
}
