package cloud

import (
	"slices"
	"strings"
)

// A setting that differs from the cloud may have been edited, or a person may have changed the cloud. Where undoing that
// would change the bill, a provider must know which. So it records the values that it has seen in [Plan.LastSeen].

const (
	lastSeenPrefix = "Last seen: "
	// NothingSeen is the record of a Service that gave none of the settings.
	NothingSeen = lastSeenPrefix + "none"
	// applyingSuffix follows a value until the cloud has it.
	applyingSuffix = "(applying)"
)

// TrackedName names a setting in the record. It is stored, so it must not change.
type TrackedName string

// Tracked is the value that a Service gives a setting, or empty. It has no spaces.
type Tracked struct {
	Name  TrackedName
	Value string
}

// EditState says how a setting compares with the record.
type EditState int

const (
	// Unedited is also the state of every setting of a Service that has no record yet.
	Unedited EditState = iota
	// Edited is a value other than the recorded one.
	Edited
	// Applying is a value that an earlier plan has begun to apply.
	Applying
)

// Edits compares a Service's settings with the record, and makes the next record.
type Edits struct{ settings []*trackedSetting }

type trackedSetting struct {
	Tracked
	state EditState
	// recorded is the text for the next record.
	recorded string
}

// TrackEdits reads a [Snapshot.LastSeen]. A setting keeps its recorded value until Begin or Finish is called for it.
func TrackEdits(lastSeen string, asked ...Tracked) *Edits {
	edits := &Edits{}
	for _, setting := range asked {
		s := &trackedSetting{Tracked: setting, recorded: setting.Value}
		if lastSeen != "" {
			s.recorded = RecordedIn(lastSeen, s.Name)
		}
		switch s.recorded {
		case s.Value:
		case s.Value + applyingSuffix:
			s.state = Applying
		default:
			s.state = Edited
		}
		edits.settings = append(edits.settings, s)
	}
	return edits
}

// RecordedIn returns what a [Snapshot.LastSeen] has for a setting, or nothing.
func RecordedIn(lastSeen string, name TrackedName) string {
	for word := range strings.FieldsSeq(lastSeen) {
		if value, ok := strings.CutPrefix(word, string(name)+"="); ok {
			return value
		}
	}
	return ""
}

// find panics for a name that TrackEdits was not given.
func (e *Edits) find(name TrackedName) *trackedSetting {
	return e.settings[slices.IndexFunc(e.settings, func(s *trackedSetting) bool { return s.Name == name })]
}

// State compares a setting with the record that was read.
func (e *Edits) State(name TrackedName) EditState { return e.find(name).state }

// Begin records that the plan writes these settings. Going back to the old value then counts as an edit too, since an
// interrupted write may have taken effect.
func (e *Edits) Begin(names ...TrackedName) {
	for _, name := range names {
		s := e.find(name)
		s.recorded = s.Value + applyingSuffix
	}
}

// Finish records that nothing is left to do for these settings.
func (e *Edits) Finish(names ...TrackedName) {
	for _, name := range names {
		s := e.find(name)
		s.recorded = s.Value
	}
}

// Finished reports whether the next record has the setting's value, and nothing is left to apply.
func (e *Edits) Finished(name TrackedName) bool {
	s := e.find(name)
	return s.recorded == s.Value
}

// LastSeen is the next record. It is never empty, so that a setting which is added later counts as edited.
func (e *Edits) LastSeen() string {
	var words []string
	for _, s := range e.settings {
		if s.recorded != "" {
			words = append(words, string(s.Name)+"="+s.recorded)
		}
	}
	if len(words) == 0 {
		return NothingSeen
	}
	return lastSeenPrefix + strings.Join(words, " ")
}
