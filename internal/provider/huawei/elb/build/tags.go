package build

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file keeps the tags of elb.tags on the load balancer and its EIP.
// A tag is removed only if the note [mark.TagKeys] has its key, so those that a person added stay.

// annotatedTags leaves out the ConfigMap's, which are for new load balancers.
func (in *input) annotatedTags() []model.Tag {
	if v := in.spec.Balancer.Tags; v.Annotated() && !in.have.OnExistingLB() {
		return v.V
	}
	return nil
}

func (in *input) tagsDigest() string {
	if tags := in.annotatedTags(); len(tags) > 0 {
		return cloud.DigestOf(strings.Join(model.Distinct(model.Texts(tags, model.Tag.String)), ","))
	}
	return ""
}

func (in *input) notedTagKeys() []string {
	return strings.FieldsFunc(mark.TagKeys.In(in.lb.Description), func(r rune) bool { return r == ',' })
}

func (in *input) tagEdit(has, want []model.Tag) state.TagEdit {
	noted := in.notedTagKeys()
	return state.TagEdit{
		Set: model.Without(want, has),
		Remove: slices.DeleteFunc(model.WithoutTags(has, want), func(tag model.Tag) bool {
			return strings.HasPrefix(tag.Key, "hawser-") || !slices.Contains(noted, mark.TagDigest(tag.Key))
		}),
	}
}

func (b *builder) editTags() {
	if b.lb.Owned {
		b.Desired.Edits.Tags = b.tagEdit(b.lb.Tags, b.annotatedTags())
	}
}

// withTagKeys notes the keys of the annotation. A key that has left it stays noted until its tags are gone.
func (b *builder) withTagKeys(description string) string {
	noted, keys := b.notedTagKeys(), model.Texts(b.annotatedTags(), func(tag model.Tag) string { return mark.TagDigest(tag.Key) })
	if len(b.Desired.Edits.Tags.Remove) > 0 || !b.edits.Finished(trackedEIPTags) {
		keys = append(keys, noted...)
	}
	if model.SameSet(keys, noted) {
		return description
	}
	description, fits := mark.TagKeys.Set(description, strings.Join(model.Distinct(keys), ","))
	if !fits {
		b.Warn(cloud.ReasonIgnoredSetting, "%s: the load balancer's description has no room to note these keys; "+
			"when you drop a tag here, remove it in the console too", b.spec.Balancer.Tags.Key)
	}
	return description
}

// editEIPTags reads the tags only after an edit, because not every cloud lists them with the EIPs.
func (b *builder) editEIPTags(ctx context.Context, e model.EIP) {
	if b.edits.State(trackedEIPTags) == cloud.Unedited {
		return
	}
	has, err := b.Lookups.EIPTags(ctx, e.ID)
	if err != nil {
		b.Report(cloud.Failure(cloud.ReasonSyncFailed, fmt.Errorf("the tags of EIP %s cannot be compared with kubernetes.io/elb.tags: %w", e.Address, err)))
		return
	}
	b.retagEIP(has)
}

// An EIP takes fewer tags than a load balancer does. The pattern takes megabytes, so it is compiled only when it is needed.
var eipTag = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL0-9_-]{1,36}=[\pL0-9_.-]{0,43}$`) })

func (b *builder) retagEIP(has []model.Tag) {
	v := b.spec.Balancer.Tags
	var want []model.Tag
	for _, tag := range v.V {
		switch {
		case b.have.OnExistingLB(), !v.Annotated() && !b.isNew() && !slices.Contains(b.lb.Tags, tag):
		case eipTag().MatchString(tag.String()):
			want = append(want, tag)
		default:
			b.WarnOnce(cloud.ReasonIgnoredSetting, "%s: the EIP does not get the tag %q; "+
				"use letters, digits, _ and -, up to 36 in the key and 43 in the value", v.Key, tag)
		}
	}
	b.Desired.Edits.EIPTags = b.tagEdit(has, want)
	if b.Desired.Edits.EIPTags.Empty() {
		b.edits.Finish(trackedEIPTags)
	} else {
		b.edits.Begin(trackedEIPTags)
	}
}
