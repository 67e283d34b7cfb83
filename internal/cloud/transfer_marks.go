package cloud

import (
	"regexp"
	"strings"
)

// Transfer holds the two notes that follow the mark of a load balancer which is changing, or has changed, its owner.
// Each is the [TransferDigest] of a Service's UID, or empty. Every later release must read them.
type Transfer struct {
	// To is the Service that the owner lets take over.
	To string
	// From is the previous owner. Whatever still has that Service's mark belongs to the present owner.
	From string
}

// TransferDigest stands for a UID. It is short, because the longest mark leaves little room in a description.
func TransferDigest(uid string) string { return DigestOf(strings.ToLower(uid))[:8] }

var transferNote = regexp.MustCompile(`^(to|from)=([0-9a-f]{8})$`)

// ParseTransfer reads the notes among the words of a text.
func ParseTransfer(text string) (t Transfer) {
	if !strings.Contains(text, "to=") && !strings.Contains(text, "from=") {
		return t
	}
	for word := range strings.FieldsSeq(text) {
		switch m := transferNote.FindStringSubmatch(word); {
		case m == nil:
		case m[1] == "to":
			t.To = m[2]
		default:
			t.From = m[2]
		}
	}
	return t
}

// String is the text that [ParseTransfer] reads.
func (t Transfer) String() string {
	var notes []string
	if t.From != "" {
		notes = append(notes, "from="+t.From)
	}
	if t.To != "" {
		notes = append(notes, "to="+t.To)
	}
	return strings.Join(notes, " ")
}

// OfferedTo reports whether the owner lets that Service take over.
func (t Transfer) OfferedTo(service Owner) bool {
	return t.To != "" && t.To == TransferDigest(service.UID)
}

// CameFrom reports whether that Service was the previous owner.
func (t Transfer) CameFrom(service Owner) bool {
	return t.From != "" && t.From == TransferDigest(service.UID)
}

// Consent returns the value that [Transfer.To] should have on the Service's own load balancer.
func (c Claimant) Consent() string {
	if to := c.Asked.To.V; to != "" && !strings.EqualFold(to, c.Owner.UID) {
		return TransferDigest(to)
	}
	return ""
}

// InCluster reports whether the owner is a Service of that cluster.
func (o Owner) InCluster(id string) bool {
	return id != "" && (o.Cluster == id || o.Digest == DigestOf(id))
}

// HasNameOf reports whether two owners have the same namespace and name. A short mark has neither.
func (o Owner) HasNameOf(other Owner) bool {
	return o.Name != "" && o.Namespace == other.Namespace && o.Name == other.Name
}
