package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	huaweisim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
)

// This file holds the edits in place: sizes, tags, zones and backend subnets.

// sizing is what a Service asks of a load balancer of its own. The zero value states none of it.
type sizing struct {
	size size
	// tags numbers an entry of tagSets.
	tags int
	// spread asks for every zone and a second backend subnet, as far as the cloud can add them. It is never taken back.
	spread bool
}

type size int

const (
	unsized size = iota
	large
	small
)

// From one set to the next, a tag changes, one goes and one comes.
var tagSets = []map[string]string{{}, {"team": "shop", "stage": "test"}, {"team": "web", "cost": "42"}}

// resize raises what a Service has, or lowers it, and changes its tags.
func resize(from, to sizing) func(*world, subject) {
	return func(w *world, su subject) {
		s := createRich(w, su, 0)
		s.ports, s.ranges, s.secret, s.sizing = s.ports[:1], nil, 0, from
		w.apply(s)
		w.drain()
		s.sizing = to
		w.apply(s)
	}
}

func canBeResized(su subject) bool { return su.plain() && su.class.ownsBalancer() }

func (h *history) changeSizing(w *intent) {
	pick(h,
		func() { w.size = pick(h, large, small) },
		func() { w.tags = h.IntN(len(tagSets)) },
		func() { w.spread = true },
	)()
}

// requireTags ignores the keys that no set has.
func (w *world) requireTags(s *service, has map[string]string, of string) {
	has = maps.Collect(maps.All(has))
	maps.DeleteFunc(has, func(key, _ string) bool {
		return !slices.ContainsFunc(tagSets, func(set map[string]string) bool { return set[key] != "" })
	})
	if s.lostTagKeys {
		// Hawser can no longer tell the tags of an earlier set from a person's.
		maps.DeleteFunc(has, func(key, _ string) bool { return tagSets[s.tags][key] == "" })
	}
	require.Equal(w.T, tagSets[s.tags], has, "the tags of the %s of %s", of, s.Name)
}

func (w *huawei) bandwidthOf(s size) (mbits int, chargeMode string) {
	switch {
	case s == small:
		return 2, "traffic"
	case w.Cloud.Profile() == huaweisim.OTC:
		return 50, "traffic"
	}
	return 50, "bandwidth"
}

func (w *huawei) flavorOf(s size) (consoleName, id string) {
	consoleName, name := "Medium II", "L4_flavor.elb.s2.medium"
	if s == small {
		consoleName, name = "Small I", "L4_flavor.elb.s1.small"
	}
	flavor, _ := first(w.Cloud.Flavors(), func(f huaweisim.Flavor) bool { return f.Name == name })
	return consoleName, flavor.ID
}

func (w *huawei) spellSizing(s *service) {
	if !s.class.ownsBalancer() {
		return
	}
	var tags []string
	for _, key := range slices.Sorted(maps.Keys(tagSets[s.tags])) {
		tags = append(tags, key+"="+tagSets[s.tags][key])
	}
	if len(tags) > 0 {
		s.Annotate("elb.tags", strings.Join(tags, ","))
	}
	if s.size != unsized && s.Annotations[newEIPKey] != "" {
		mbits, chargeMode := w.bandwidthOf(s.size)
		s.Annotate(newEIPKey, fmt.Sprintf(`{"bandwidth_size":%d,"charge_mode":%q}`, mbits, chargeMode))
	}
	if s.class != dedicated {
		return
	}
	onOTC := w.Cloud.Profile() == huaweisim.OTC
	if s.size != unsized {
		name, _ := w.flavorOf(s.size)
		s.Annotate("elb.l4-flavor-id", name)
		if onOTC {
			// Beside a named flavor this cloud gets no spare one, and a port may become HTTPS later.
			s.Annotate("elb.l7-flavor-id", "Small I")
		}
	}
	if s.spread {
		// Only CCE's spelling has backend subnets, and its default class is another.
		s.Annotate(classKey, string(dedicated), "elb.autocreate",
			fmt.Sprintf(`{"name":%q,"elb_virsubnet_ids":[%q,%q]}`, incumbentName(s), w.Cloud.DefaultSubnet().ID, w.podSubnet.ID))
	}
	if s.spread && !onOTC {
		s.Annotate("elb.availability-zones", strings.Join(w.Cloud.Zones(), ";"))
	}
}

func (w *huawei) requireSizing(s *service) {
	if !s.class.ownsBalancer() {
		return
	}
	lb := w.state.LoadBalancer(w.balancerOf(s))
	w.requireTags(s, lb.Tags, "load balancer")
	if s.public && !s.named {
		w.requireTags(s, lb.EIP.Tags, "EIP")
		if mbits, chargeMode := w.bandwidthOf(s.size); s.size != unsized {
			require.Equal(w.T, fmt.Sprint(mbits, chargeMode), fmt.Sprint(lb.EIP.Bandwidth.Size, lb.EIP.Bandwidth.ChargeMode), "the bandwidth of %s", s.Name)
		}
	}
	if s.class != dedicated {
		return
	}
	if _, id := w.flavorOf(s.size); s.size != unsized {
		require.Equal(w.T, id, lb.L4FlavorID, "the flavor of %s", s.Name)
	}
	if s.spread {
		require.ElementsMatch(w.T, []string{w.Cloud.DefaultSubnet().ID, w.podSubnet.ID}, lb.BackendNetworkIDs)
	}
	if s.spread && w.Cloud.Profile() != huaweisim.OTC {
		require.ElementsMatch(w.T, w.Cloud.Zones(), lb.Zones)
	}
}

// backendSubnets are those from which a dedicated load balancer reaches the Service's members.
func (w *huawei) backendSubnets(s *service) []huaweisim.Subnet {
	if !s.onShared() && slices.Contains(w.state.LoadBalancer(w.balancerOf(s)).BackendNetworkIDs, w.podSubnet.ID) {
		return []huaweisim.Subnet{w.Cloud.DefaultSubnet(), w.podSubnet}
	}
	return []huaweisim.Subnet{w.Cloud.DefaultSubnet()}
}

var flexibleShapes = map[size]ocisim.Bandwidth{large: {Min: 100, Max: 400}, small: {Min: 10, Max: 50}}

func (w *oci) spellSizing(s *service) {
	if s.tags > 0 && s.class.ownsBalancer() {
		tags, err := json.Marshal(tagSets[s.tags])
		require.NoError(w.T, err)
		s.Annotate("hawser.io/freeform-tags", string(tags))
	}
	if bandwidth, sized := flexibleShapes[s.size]; sized && s.class == lb {
		const shapeKey = "service.beta.kubernetes.io/oci-load-balancer-shape"
		s.Annotate(shapeKey, "flexible", shapeKey+"-flex-min", fmt.Sprint(bandwidth.Min), shapeKey+"-flex-max", fmt.Sprint(bandwidth.Max))
	}
}

func (w *oci) requireSizing(s *service, b *ocisim.Balancer) {
	if s.class.ownsBalancer() {
		w.requireTags(s, b.Tags, "balancer")
	}
	if bandwidth, sized := flexibleShapes[s.size]; sized && s.class == lb {
		require.Equal(w.T, bandwidth, b.Bandwidth, "the shape of %s", s.Name)
	}
}
