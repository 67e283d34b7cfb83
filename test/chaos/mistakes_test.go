package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// mistake is a difference between what a person means and what they type.
type mistake struct {
	kind mistakeKind
	key  string
	// value is what the key gets. For a misspelt key it is the wrong spelling.
	value string
}

type mistakeKind string

const (
	misspelt mistakeKind = "misspelt"
	invalid  mistakeKind = "given a bad value"
	// emptied is what an unset Helm value does to a key that restricts or encrypts.
	emptied mistakeKind = "emptied"
	// optedOut empties a key for which that may also be meant, so Hawser may take it either way.
	optedOut mistakeKind = "emptied, which may be meant"
	// dropped loses one half of a pair. To drop a key that stands alone is an edit like any other.
	dropped mistakeKind = "dropped"
	// unissued names a second Secret that does not exist yet.
	unissued mistakeKind = "given a Secret that is not issued"
	// immutable is an edit that would need another load balancer or address. Without a value it removes the key.
	immutable mistakeKind = "edited, which the cloud cannot follow"
)

func badValue(key, value string) mistake { return mistake{invalid, key, value} }

func (s *mistake) String() string { return fmt.Sprintf("%s is %s: %q", s.key, s.kind, s.value) }

func (s *mistake) is(kind mistakeKind) bool { return s != nil && s.kind == kind }

// hides reports whether Hawser cannot know what one of these keys was meant to say.
func (s *mistake) hides(keys ...string) bool {
	return s != nil && s.kind != unissued && slices.Contains(keys, s.key)
}

// applyMistake spoils the annotations. A mistake ends when the manifest no longer has its key.
func (s *service) applyMistake() {
	if s.mistake == nil {
		return
	}
	meant, present := s.Annotations[s.mistake.key]
	switch {
	case !present:
		s.mistake = nil
	case s.mistake.is(misspelt):
		s.Unannotate(s.mistake.key).Annotations[s.mistake.value] = meant
	case s.mistake.is(dropped), s.mistake.is(immutable) && s.mistake.value == "":
		s.Unannotate(s.mistake.key)
	default:
		s.Annotate(s.mistake.key, s.mistake.value)
	}
}

// makeMistake breaks a manifest, often together with edits that are valid.
func (h *history) makeMistake() {
	s := h.living()
	if s == nil {
		return
	}
	if s.mistake == nil {
		h.mistype(s)
	}
	if h.oneIn(2) {
		h.tighten(&s.intent)
	}
	h.applyEdits(s, h.IntN(2))
	if h.oneIn(4) {
		h.comeToRest()
	}
}

// tighten makes one of the edits that may never wait for a mistake to be corrected.
func (h *history) tighten(w *intent) {
	edits := []func(){func() { h.changeNodePort(w) }}
	if len(w.ports) > 1 {
		edits = append(edits, func() { w.ports = w.ports[1:] }, func() { w.ports = w.ports[:1] })
	}
	if w.class != dnat {
		edits = append(edits, func() { w.ranges = []string{visitors} })
	}
	if w.endsTLS() {
		renew := func() { w.secret = w.secret%2 + 1 }
		edits = append(edits, renew, renew)
	}
	pick(h, edits...)()
}

func (h *history) mistype(s *service) {
	mistakes := append(h.provider.mistakes(s), mistake{kind: emptied, key: rangesKey}, badValue(rangesKey, "203.0.113.0/33"))
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		mistakes = append(mistakes, mistake{misspelt, key, h.misspell(key)})
	}
	mistakes = where(mistakes, func(candidate mistake) bool { return s.Annotations[candidate.key] != "" })
	if len(mistakes) > 0 {
		s.mistake = new(pick(h, mistakes...))
		h.note("mistake in %s: %s", s.Name, s.mistake)
	}
}

// misspell loses, doubles or swaps a letter, puts one in the wrong case, or gives the key another prefix.
func (h *history) misspell(key string) string {
	for {
		i := h.IntN(len(key))
		if !unicode.IsLetter(rune(key[i])) {
			continue
		}
		before, letter, after := key[:i], key[i:i+1], key[i+1:]
		_, name, _ := strings.Cut(key, "/")
		spellings := []string{
			before + after, before + letter + letter + after, before + strings.ToUpper(letter) + after, pick(h, h.platform.prefixes...) + name,
		}
		if after != "" && unicode.IsLetter(rune(after[0])) {
			spellings = append(spellings, before+after[:1]+letter+after[1:])
		}
		if wrong := pick(h, spellings...); wrong != key {
			return wrong
		}
	}
}

func (h *history) correct() {
	if s := h.living(); s != nil {
		h.mend(s)
	}
}

// correctAll reports whether there was anything to correct.
func (h *history) correctAll() (corrected bool) {
	for _, s := range h.present() {
		corrected = h.mend(s) || corrected
	}
	return corrected
}

// mend takes back the Service's mistake, and any intent for ranges that nothing could enforce.
func (h *history) mend(s *service) (mended bool) {
	if s.mistake == nil && !h.unenforceable(s.intent) {
		return false
	}
	h.note("%s is corrected", s.Name)
	s.mistake = nil
	if s.class == dnat {
		s.ranges = nil
	} else if h.unenforceable(s.intent) {
		s.mode = allRules
	}
	h.applyEdits(s, 0)
	return true
}
