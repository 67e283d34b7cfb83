package lb

import (
	"maps"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/mark"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// The notes of a transfer follow the mark in its tag, so one write changes both. Every later release must read them.

const (
	// movingNote stays until a new owner has all that was the former one's. It is short, so that it fits beside the longest mark.
	movingNote = "new"
	// maxTagValue is the cloud's limit.
	maxTagValue = 256
)

type notes struct {
	cloud.Transfer
	moving bool
}

func notesOf(tags api.Tags) notes {
	text := tags[mark.Tag]
	n := notes{Transfer: cloud.ParseTransfer(text)}
	n.moving = n.From != "" && slices.Contains(strings.Fields(text), movingNote)
	return n
}

func (n notes) after(owner cloud.Owner) string {
	text := strings.TrimSpace(owner.Mark() + " " + n.String())
	if n.moving {
		text += " " + movingNote
	}
	return text
}

// fitted drops a note if the names leave no room for all. A consent waits until the earlier transfer has ended, and then replaces its note.
func (n notes) fitted(owner cloud.Owner) notes {
	switch {
	case len(n.after(owner)) <= maxTagValue:
	case n.moving:
		n.To = ""
	default:
		n.From = ""
	}
	return n
}

func hasRoomForMark(tags api.Tags) bool { return len(tags) < spec.MaxTags || tags[mark.Tag] != "" }

// withNotes returns the balancer's attributes with the Service's mark and these notes.
func (p *planner) withNotes(b api.Balancer, n notes) api.Attributes {
	want := b.Attributes
	want.Tags = api.Tags{}
	maps.Copy(want.Tags, b.Tags)
	want.Tags[mark.Tag] = n.fitted(p.owner).after(p.owner)
	return want
}

// planConsent stores or withdraws the Service's consent to a transfer.
func (p *planner) planConsent(b api.Balancer) {
	asked, want := p.spec.Transfer.To, notesOf(b.Tags)
	want.To = p.claimant().Consent()
	switch {
	case !p.owns(b) && want.To != "":
		p.block(cloud.ReasonInvalidSetting, "%s=%q: a listener on an existing balancer has no field for a consent; "+
			"remove this, and run `hawser adopt` for the other Service", asked.Key, asked.Text)
	case !p.owns(b), want.fitted(p.owner).To == notesOf(b.Tags).To:
	case !hasRoomForMark(b.Tags):
		p.block(cloud.ReasonUnusable, "%s=%q: the balancer has no room for Hawser's tag, which holds the consent; remove one of its tags", asked.Key, asked.Text)
	case want.To == "":
		p.putNotes(b, want, "it is no longer offered to another Service")
	default:
		p.putNotes(b, want, "it is offered to the Service with UID "+asked.V)
	}
}

func (p *planner) putNotes(b api.Balancer, n notes, reason string) {
	want := p.withNotes(b, n)
	p.add(write{
		step:   cloud.Step{Verb: cloud.Update, Resource: "the tag " + mark.Tag + " of the " + b.Kind.Noun(), Reason: reason},
		target: b.ID, planned: &b, request: func() api.Write { return api.UpdateAttributes(b.ID, want) },
	})
}

// isOffered reports whether another cluster may take the balancer at any moment.
func isOffered(b api.Balancer) bool { return notesOf(b.Tags).To != "" }

// isInherited reports whether a certificate on a Service's own balancer has an earlier owner's mark. A certificate cannot be renamed.
func isInherited(b api.Balancer, certificate string) bool {
	uploader := childOwner(certificate).UID
	if uploader == "" || notesOf(b.Tags).Transfer == (cloud.Transfer{}) {
		return false
	}
	owner, _ := ownerOf(b)
	return uploader != owner.UID && !slices.ContainsFunc(sortedKeys(b.Listeners), func(name string) bool { return childOwner(name).UID == uploader })
}
