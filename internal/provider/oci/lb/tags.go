package lb

import (
	"maps"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// This file keeps the tags of hawser.io/freeform-tags on the balancer.
// A tag is removed only if the Service's status has its key, so those that a person added stay.
// The keys are not stored on the balancer, where they would take one of its ten tags.

// trackedTags has a digest for each key, separated by commas.
const trackedTags cloud.TrackedName = "freeform-tags"

func (p *planner) managesTag(key string) bool {
	_, asked := p.spec.Balancer.ManagedTags.V[key]
	return asked || slices.Contains(strings.Split(cloud.RecordedIn(p.snapshot.LastSeen, trackedTags), ","), cloud.DigestOf(key))
}

// applyManagedTags adds no key unless all fit.
func (p *planner) applyManagedTags(tags api.Tags) {
	v := p.spec.Balancer.ManagedTags
	others := maps.Clone(tags)
	maps.DeleteFunc(others, func(key, _ string) bool { return p.managesTag(key) })
	fits := len(others)+len(v.V) <= spec.MaxTags
	if !fits && v.Given {
		p.block(cloud.ReasonUnusable, "%s=%q: the balancer takes %d tags, and has %d others; remove some here or in the cloud",
			v.Key, v.Text, spec.MaxTags, len(others))
	}
	maps.DeleteFunc(tags, func(key, _ string) bool {
		_, asked := v.V[key]
		return !asked && p.managesTag(key)
	})
	for key, value := range v.V {
		if _, has := tags[key]; has || fits {
			tags[key] = value
		}
	}
}

// recordTagKeys keeps a key that has left the annotation until its tag is gone.
func (p *planner) recordTagKeys() {
	var digests []string
	for _, key := range slices.Concat(sortedKeys(p.spec.Balancer.ManagedTags.V), sortedKeys(p.balancer.Tags)) {
		if p.managesTag(key) {
			digests = append(digests, cloud.DigestOf(key))
		}
	}
	if len(digests) > 0 || p.snapshot.LastSeen != "" {
		slices.Sort(digests)
		p.plan.LastSeen = cloud.TrackEdits("", cloud.Tracked{Name: trackedTags, Value: strings.Join(slices.Compact(digests), ",")}).LastSeen()
	}
}

func compareTags(d *cloud.Changes, has, want api.Tags) {
	all := api.Tags{}
	maps.Copy(all, has)
	maps.Copy(all, want)
	for _, key := range sortedKeys(all) {
		from, had := has[key]
		to, wanted := want[key]
		if !d.Compare("tag "+key, from, to) && had != wanted {
			d.Compare("tag "+key+", with no value,", presence(had), presence(wanted))
		}
	}
}

func presence(present bool) string {
	if present {
		return "present"
	}
	return "absent"
}
