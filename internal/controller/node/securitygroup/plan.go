package securitygroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
)

// Change attaches a group to an interface, or detaches it.
type Change struct {
	Group, NIC, Server, Node string
	Attach                   bool
	Reason                   string
	// repair is set if the interface has had the group before.
	repair bool
	// groups holds the interface's groups. It is empty unless the listing shows Group among them.
	groups []string
	// waits keeps the old group on an interface until the new one is there, since the new id may be mistyped.
	waits bool
}

func (c Change) attachment() attachment { return attachment{c.Group, c.NIC} }

type plan struct {
	// changes has attachments before detachments.
	changes []Change
	// unlisted is the error from listing a group. The changes then rest on the last listing.
	unlisted error
}

// placement says which interfaces belong to the cluster's Nodes.
type placement struct {
	// wanted holds the interfaces that should have the group.
	wanted map[string]owner
	// joining holds the interfaces that an uninitialised Node seems to have. Nothing is written to them.
	joining sets.Set[string]
	// unknown holds the initialised Nodes whose server is not known for now.
	unknown map[string]cloud.Node
	// reasons explains, by Node name, why its former interfaces lose the group.
	reasons map[string]string
}

type members = map[string]cloud.SecuredNIC

type owner struct{ node, server string }

func (o Options) place(ctx context.Context, nodes []cloud.Node) (placement, error) {
	p := placement{wanted: map[string]owner{}, joining: sets.New[string](), unknown: map[string]cloud.Node{}, reasons: map[string]string{}}
	if o.GroupID == "" {
		return p, nil
	}
	// Lookup lists again for a Node without a server. The Node controller already does that for uninitialised Nodes.
	initialized := slices.DeleteFunc(slices.Clone(nodes), func(n cloud.Node) bool { return n.Uninitialized })
	results, err := o.Servers.Lookup(ctx, initialized)
	if err != nil {
		return p, err
	}
	for i, node := range initialized {
		p.add(node, results[i])
	}
	for _, node := range nodes {
		if node.Uninitialized {
			p.add(node, o.Servers.Known(node))
		}
	}
	return p, nil
}

func (p placement) add(node cloud.Node, result inventory.Result) {
	switch {
	case errors.Is(result.Err, inventory.ErrOutside):
		p.reasons[node.Name] = "the Node is outside this cloud"
	case errors.Is(result.Err, inventory.ErrMismatch):
		p.reasons[node.Name] = "the server is not the Node's machine"
	case errors.Is(result.Err, inventory.ErrDeleted):
		p.reasons[node.Name] = "the server is deleted"
	case result.Err != nil || len(result.Server.NICs) == 0:
		// An uninitialised Node must not keep the entries under its name, which may be a deleted Node's.
		if !node.Uninitialized {
			p.unknown[node.Name] = node
			p.reasons[node.Name] = "the Node runs on another server now"
		}
	case node.Uninitialized:
		for _, nic := range result.Server.NICs {
			p.joining.Insert(nic.ID)
		}
	default:
		p.reasons[node.Name] = "the interface no longer belongs to the Node's server"
		for _, nic := range result.Server.NICs {
			if nic.ID != "" {
				p.wanted[nic.ID] = owner{node.Name, result.Server.ID}
			}
		}
	}
}

// mayRunOn reports whether the Node's server is unknown and could be serverID. An empty id matches any server.
func (o Options) mayRunOn(p placement, name, serverID string) bool {
	node, unknown := p.unknown[name]
	return unknown && (serverID == "" || !o.Servers.RunsElsewhere(node, serverID))
}

// plan writes nothing to the cloud, but updates the entries of r that need no call.
func (o Options) plan(ctx context.Context, nodes []cloud.Node, r *attachmentRecord, notBefore time.Time) (plan, error) {
	placed, err := o.place(ctx, nodes)
	if err != nil {
		return plan{}, err
	}
	byGroup, unlisted := o.list(ctx, r, notBefore)
	attach := o.attachments(placed, byGroup[o.GroupID], r)
	return plan{changes: slices.Concat(sorted(attach), sorted(o.detachments(placed, byGroup, r))), unlisted: unlisted}, nil
}

// list returns the members of the configured group, and of earlier groups that are yet to be detached.
func (o Options) list(ctx context.Context, r *attachmentRecord, notBefore time.Time) (byGroup map[string]members, failure error) {
	byGroup = map[string]members{}
	if o.GroupID != "" {
		byGroup[o.GroupID] = nil
	}
	for a, e := range r.entries {
		if e.ours {
			byGroup[a.group] = nil
		}
	}
	for group := range byGroup {
		listed, err := o.Groups.Members(ctx, group, notBefore)
		byGroup[group] = listed
		if err != nil {
			failure = fmt.Errorf("listing the interfaces of security group %s: %w", group, err)
		}
	}
	return byGroup, failure
}

func (o Options) attachments(placed placement, group members, r *attachmentRecord) (changes []Change) {
	for nic, owner := range placed.wanted {
		a := attachment{o.GroupID, nic}
		e, recorded := r.entries[a]
		_, has := group[nic]
		if has || recorded {
			// The server may have registered again under another name.
			r.entries[a] = entry{node: owner.node, ours: e.ours}
		}
		if has {
			continue
		}
		changes = append(changes, Change{
			Group: a.group, NIC: nic, Server: owner.server, Node: owner.node, Attach: true, repair: recorded,
			Reason: "[Vpc] security-group-id names it",
		})
	}
	return changes
}

func (o Options) detachments(placed placement, byGroup map[string]members, r *attachmentRecord) (changes []Change) {
	for a, e := range r.entries {
		_, wanted := placed.wanted[a.nic]
		listed := byGroup[a.group][a.nic]
		if wanted && a.group == o.GroupID || !wanted && (o.mayRunOn(placed, e.node, listed.Server) || placed.joining.Has(a.nic)) {
			continue
		}
		if !e.ours {
			delete(r.entries, a)
			continue
		}
		_, hasNew := byGroup[o.GroupID][a.nic]
		change := Change{Group: a.group, NIC: a.nic, Server: listed.Server, Node: e.node, groups: listed.Groups, waits: wanted && !hasNew}
		change.Reason = cmp.Or(placed.reasons[e.node], "the Node is gone")
		if a.group != o.GroupID {
			change.Reason = "[Vpc] security-group-id no longer names it"
		}
		changes = append(changes, change)
	}
	return changes
}

func sorted(changes []Change) []Change {
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(strings.Compare(a.Node, b.Node), strings.Compare(a.NIC, b.NIC), strings.Compare(a.Group, b.Group))
	})
	return changes
}
