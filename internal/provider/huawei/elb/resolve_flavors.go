package elb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

var bothLayers = []catalog.Layer{catalog.L4, catalog.L7}

// layers lists the layers that the Service's listeners need. A port that a problem stops counts only for a new
// load balancer, since not every cloud adds a layer later.
func (p *planner) layers() []catalog.Layer {
	return slices.DeleteFunc(slices.Clone(bothLayers), func(layer catalog.Layer) bool {
		return !slices.ContainsFunc(p.want.ports, func(port portMembers) bool {
			return layerOf(port.Listener) == layer && (!port.Frozen || p.site == nil)
		})
	})
}

func layerOf(l model.Protocol) catalog.Layer {
	if l.IsHTTP() {
		return catalog.L7
	}
	return catalog.L4
}

// lacksFlavor is false on a site that has no flavors to choose from, and so reports none.
func (p *planner) lacksFlavor(layer catalog.Layer) bool {
	flavorless := p.site != nil && p.lb.L4FlavorID == "" && p.lb.L7FlavorID == ""
	return flavorOf(p.lb, layer) == "" && !flavorless
}

func flavorOf(lb model.Balancer, layer catalog.Layer) string {
	if layer == catalog.L4 {
		return lb.L4FlavorID
	}
	return lb.L7FlavorID
}

// flavorSettings returns the settings that give a layer's flavor by id and by name.
func (p *planner) flavorSettings(layer catalog.Layer) (id, name setting.Value[string]) {
	if layer == catalog.L4 {
		return p.spec.Balancer.L4Flavor, p.spec.Balancer.L4FlavorName
	}
	return p.spec.Balancer.L7Flavor, p.spec.Balancer.L7FlavorName
}

// resolveFlavors names a flavor for each layer that the ports need, and for no other unless an annotation does.
// A load balancer that is created with none gets the site's default, which may be both layers.
func (r resolver) resolveFlavors(ctx context.Context) error {
	r.want.flavors, r.want.fixedFlavors = map[catalog.Layer]string{}, map[catalog.Layer]string{}
	if r.kind != spec.Dedicated || r.frozen || r.borrows() {
		return nil
	}
	missing := slices.DeleteFunc(r.layers(), func(layer catalog.Layer) bool { return !r.lacksFlavor(layer) })
	for _, layer := range bothLayers {
		if err := r.namedFlavor(ctx, layer, slices.Contains(missing, layer)); err != nil {
			return err
		}
	}
	unnamed := slices.DeleteFunc(missing, func(layer catalog.Layer) bool { return r.want.flavors[layer] != "" })
	if len(unnamed) == 0 || r.frozen {
		return nil
	}
	offered := map[catalog.Layer][]model.Flavor{}
	for _, layer := range bothLayers {
		flavors, err := r.catalog.Flavors(ctx, layer)
		if err != nil {
			id, _ := r.flavorSettings(unnamed[0])
			return fmt.Errorf("choosing a flavor needs the IAM actions elb:flavors:*, or the flavor's id in %s: %w", id.Key, err)
		}
		offered[layer] = flavors
	}
	r.chooseFlavors(unnamed, offered)
	return nil
}

func (r resolver) namedFlavor(ctx context.Context, layer catalog.Layer, useDefaults bool) error {
	id, name := r.flavorSettings(layer)
	if id.Annotated() || id.Given && useDefaults {
		r.want.flavors[layer] = id.V
	}
	if !name.Given {
		return nil
	}
	flavors, err := r.catalog.Flavors(ctx, layer)
	if err != nil {
		return err
	}
	flavor := find(flavors, func(f model.Flavor) bool { return strings.EqualFold(f.Name, name.V) })
	switch {
	case flavor == nil:
		names := make([]string, len(flavors))
		for i, f := range flavors {
			names[i] = f.Name
		}
		r.refuse(cloud.ReasonInvalidSetting, "%s=%q: this region has no such flavor; use one of %s", name.Key, name.V, strings.Join(names, ", "))
	case id.Annotated() && id.V != flavor.ID:
		r.refuse(cloud.ReasonInvalidSetting, "%s=%q: contradicts %s=%q; remove one of the two", name.Key, name.V, id.Key, id.V)
	default:
		r.want.flavors[layer] = flavor.ID
	}
	return nil
}

// chooseFlavors prefers elastic flavors, which cost only what is used, to the smallest fixed ones.
func (p *planner) chooseFlavors(layers []catalog.Layer, offered map[catalog.Layer][]model.Flavor) {
	if len(offered[catalog.L4])+len(offered[catalog.L7]) == 0 {
		// Some sites have no flavors, so there is no id that the user could give.
		problem := cloud.Warning(cloud.ReasonUnusable, "the cloud lists no flavors, so it chooses them itself; check in the console that it bills no layer that the Service does not use")
		problem.Transient = true
		p.plan.Report(problem)
		return
	}
	elastic := true
	for _, layer := range bothLayers {
		settled := cmp.Or(flavorOf(p.lb, layer), p.want.flavors[layer])
		hasFixed := slices.ContainsFunc(offered[layer], func(f model.Flavor) bool { return f.ID == settled && !catalog.Elastic(f) })
		getsFixed := slices.Contains(layers, layer) && catalog.OnSale(offered[layer], true) == ""
		elastic = elastic && !hasFixed && !getsFixed
	}
	for _, layer := range layers {
		chosen := cmp.Or(catalog.OnSale(offered[layer], elastic), catalog.OnSale(offered[layer], !elastic))
		if chosen == "" {
			p.reportSoldOut(layer)
		}
		p.want.flavors[layer] = chosen
		if fixed := catalog.OnSale(offered[layer], false); fixed != "" && fixed != chosen {
			p.want.fixedFlavors[layer] = fixed
		}
	}
}

// reportSoldOut stops the layer's ports. A new load balancer waits, since not every cloud adds a layer later.
func (p *planner) reportSoldOut(layer catalog.Layer) {
	p.frozen = p.frozen || p.site == nil
	for i := range p.want.ports {
		if port := &p.want.ports[i]; layerOf(port.Listener) == layer {
			p.stop(port, cloud.ReasonUnusable, "port %s needs a flavor, but no layer %s flavor is on sale in this region; try later, or ask the cloud's support", port.Port, layer[1:])
		}
	}
}

// withFlavors makes a write, and repeats it with fixed flavors if the cloud refuses it with the elastic ones.
// Open Telekom Cloud has refused an elastic flavor that it listed.
func (p *planner) withFlavors(fields model.BalancerFields, write func(model.BalancerFields) (model.Balancer, error)) (model.Balancer, error) {
	lb, err := write(fields)
	failure, _ := errors.AsType[*cloud.Error](err)
	// An error with a remedy has a known cause, which is not the flavor.
	if len(p.want.fixedFlavors) == 0 || lb.ID != "" || !cloud.Is(err, cloud.Invalid, cloud.NotOffered) || failure.Remedy != "" {
		return lb, err
	}
	fields.L4FlavorID = cmp.Or(p.want.fixedFlavors[catalog.L4], fields.L4FlavorID)
	fields.L7FlavorID = cmp.Or(p.want.fixedFlavors[catalog.L7], fields.L7FlavorID)
	return write(fields)
}
