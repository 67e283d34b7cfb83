package build

import (
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func (in *input) enforcesRanges() bool {
	return len(in.spec.Access.Ranges) > 0 && in.have.Unlisted.IPGroups == nil
}

func (in *input) ownsGroup(access model.Access) bool {
	return model.ByID(in.have.IPGroups, access.GroupID) != nil
}

func (b *builder) describeIPGroup() {
	if b.enforcesRanges() && (!b.frozen || len(b.lb.OwnListeners) > 0) {
		b.Desired.IPGroup = &state.IPGroup{Ranges: b.spec.Access.Ranges, OnlyNarrow: b.lacksProtection()}
	}
}

// lacksProtection reports whether a setting that restricts or encrypts access cannot be applied. Wider ranges may rely
// on that setting, so until then they only narrow.
func (b *builder) lacksProtection() bool {
	if b.spec.AccessInvalid || b.tls.clientCA != b.spec.Listeners.ClientCAID {
		return true
	}
	for i, asked := range b.spec.Ports {
		if p := b.ports[i]; b.isFrozen(p) && asked.Listener.EndsTLS() && p.listener != nil && !p.listener.Speaks().EndsTLS() {
			return true
		}
	}
	return false
}

// setAccess sets the listener's desired access list. A list that Hawser did not create stays in force, unless the
// elb.acl-* annotations say otherwise.
func (b *builder) setAccess(p *port, l *state.Listener) {
	has, acl := l.Access, b.spec.Access.List
	l.IPGroupName = b.ipGroupName(p)
	namesList := acl != nil && acl.Enabled
	switch {
	case b.aclUnusable || len(b.spec.Access.Ranges) > 0 && !b.enforcesRanges():
	case namesList && has.Enabled && b.spec.AccessInvalid:
		// The present list may come from the invalid setting, and the new one may admit more.
	case namesList:
		l.Access.Enabled, l.Access.Type = true, model.AllowList
		if acl.Deny {
			l.Access.Type = model.DenyList
		}
		if !model.SameSet(strings.Split(has.GroupID, ","), acl.GroupIDs) {
			l.Access.GroupID = strings.Join(acl.GroupIDs, ",")
		}
	case b.enforcesRanges() && has.Enabled && !b.ownsGroup(has) && (acl == nil || b.spec.Invalid):
		b.block(cloud.ReasonUnusable, "the source ranges are not enforced on port %s, which has the access list %s that Hawser did not create; "+
			`to replace it, set kubernetes.io/elb.acl-id: ""`, p, has.GroupID)
	case b.enforcesRanges():
		l.UsesIPGroup = true
	case b.isFrozen(p):
		// A frozen port may admit fewer clients, but never more.
	case b.ownsGroup(has) || acl != nil:
		l.Access.Enabled = false
	}
}
