package mark

import (
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
)

const longestDescription = 255

// Reassign returns the description with that owner's mark and those notes of a transfer. Its other notes follow as far as they fit.
func Reassign(description string, owner cloud.Owner, transfer cloud.Transfer) string {
	text := owner.Mark()
	if !fits(text, transfer.String()) {
		// The longest names leave room for one of the two. Consent is stored only once the earlier transfer has ended.
		transfer.From = ""
	}
	replaced := []string{"cluster", "uid", "service", "from", "to", "owner"}
	notes := strings.Fields(transfer.String())
	for word := range strings.FieldsSeq(description) {
		if key, _, isNote := strings.Cut(word, "="); isNote && !slices.Contains(replaced, key) {
			notes = append(notes, word)
		}
	}
	for _, note := range notes {
		if fits(text, note) {
			text += " " + note
		}
	}
	return text
}

func fits(description, note string) bool {
	return len(description)+len(" ")+len(note) <= longestDescription
}

// WithTransfer returns a description that has exactly those notes of a transfer. One without a mark stays as it is.
func WithTransfer(description string, transfer cloud.Transfer) string {
	owner, marked := cloud.ParseMark(description)
	if !marked || cloud.ParseTransfer(description) == transfer {
		return description
	}
	return Reassign(description, owner, transfer)
}

// FormerOwner returns the digest of the Service from which an object was transferred, or nothing.
// On a pool, the note stays only while that Service's members do.
func FormerOwner(description string) string { return cloud.ParseTransfer(description).From }

// ReassignName replaces the short mark at the start of a name. Any other name stays as it is.
func ReassignName(name string, owner cloud.Owner) string {
	if !parse(name).Present {
		return name
	}
	_, rest, _ := strings.Cut(name, " ")
	return strings.TrimSpace(owner.ShortMark() + " " + rest)
}
