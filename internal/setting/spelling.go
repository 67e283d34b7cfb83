package setting

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// spelling holds the lower-case forms in which a key is compared.
type spelling struct {
	domain string
	// words are those of the name after the slash.
	words []string
	// whole is the entire key, and name the part after the slash, both without punctuation.
	whole, name string
	// subject is the name without leading generic and vendor words, such as "oci-load-balancer".
	subject      string
	subjectWords []string
}

// genericWords start many names, and do not tell settings apart.
var genericWords = []string{"service", "network", "load", "balancer", "loadbalancer", "lb", "nlb", "is", "enable"}

// kubernetesDomains may hold a key of any cloud.
var kubernetesDomains = []string{
	"kubernetes.io", "k8s.io", "beta.kubernetes.io",
	"service.kubernetes.io", "service.k8s.io", "service.beta.kubernetes.io", "service.beta.k8s.io", "service.alpha.kubernetes.io",
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func squash(text string) string { return strings.Join(wordsOf(text), "") }

// inKubernetesDomain allows for a misspelt domain.
func (s spelling) inKubernetesDomain() bool {
	return slices.ContainsFunc(kubernetesDomains, func(domain string) bool { return resembles(s.domain, domain) })
}

func (t *Table) spell(key string) spelling {
	domain, name, qualified := strings.Cut(strings.ToLower(key), "/")
	if !qualified {
		domain, name = "", domain
	}
	s := spelling{domain: domain, words: wordsOf(name), whole: squash(key), name: squash(name)}
	subject := slices.Clone(s.words)
	for len(subject) > 1 && (slices.Contains(genericWords, subject[0]) || slices.Contains(t.VendorWords, subject[0])) {
		subject = subject[1:]
	}
	for i, word := range subject {
		if usual, found := t.Synonyms[word]; found {
			subject[i] = usual
		}
	}
	s.subject, s.subjectWords = strings.Join(subject, ""), subject
	return s
}

// resembles allows for two edits, or in a short word for one edit or a swap.
func resembles(typed, meant string) bool {
	const short = 4
	if max(len(typed), len(meant))-min(len(typed), len(meant)) > 2 {
		return false
	}
	edits := levenshtein.ComputeDistance(typed, meant)
	if len(meant) > short {
		return edits <= 2
	}
	return edits <= 1 || edits == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(meant))))
}

// overlaps reports whether one name contains the other. A short name would match too many.
func overlaps(a, b string) bool {
	const least = 8
	return min(len(a), len(b)) >= least && (strings.Contains(a, b) || strings.Contains(b, a))
}

func hasWords(name, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(name, word) })
}

// rewords reports whether a key has the words of a known one, in any order and with at most one missing.
// A single word is weak evidence, so it must be long, and the setting must secure access.
func rewords(typed spelling, known knownKey) bool {
	const longWord = 6
	words := typed.subjectWords
	if len(words) == 1 {
		word := words[0]
		return known.setting.SecuresAccess && len(word) >= longWord &&
			slices.ContainsFunc(known.subjectWords, func(k string) bool { return resembles(word, k) })
	}
	return len(words) > 1 && len(words) >= len(known.subjectWords)-1 && hasWords(known.subjectWords, words)
}

// misspelt returns the known name that a field's or a document's name was probably meant to be.
func misspelt(name string, known []string) (meant string, found bool) {
	typed := squash(name)
	similar := slices.DeleteFunc(slices.Clone(known), func(k string) bool {
		reworded := len(wordsOf(k)) > 1 && hasWords(wordsOf(name), wordsOf(k))
		return !reworded && !resembles(typed, squash(k)) && !overlaps(typed, squash(k))
	})
	meant, _ = Nearest(name, similar)
	return meant, len(similar) > 0
}

// ofOtherVendor recognises the usual form of other clouds' keys, such as aws-load-balancer-internal.
// Those differ from ours by as little as two letters.
func (t *Table) ofOtherVendor(s spelling) bool {
	if len(s.words) < 2 || !strings.HasPrefix(strings.Join(s.words[1:], ""), "loadbalancer") {
		return false
	}
	vendor := s.words[0]
	return !slices.Contains(genericWords, vendor) && !slices.ContainsFunc(t.VendorWords, func(ours string) bool { return resembles(vendor, ours) })
}

// isOurs reports whether a key is meant for this provider's load balancers, even if it is misspelt.
func (t *Table) isOurs(key string) bool {
	lower := strings.ToLower(key)
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(lower, prefix) }
	if slices.ContainsFunc(t.OtherTools, hasPrefix) {
		return false
	}
	if slices.ContainsFunc(t.Prefixes, hasPrefix) {
		return true
	}
	s := t.spell(key)
	if len(s.words) > 1 && slices.Contains(t.VendorWords, s.words[0]) {
		return true
	}
	if strings.HasPrefix(s.name, "loadbalancer") && s.inKubernetesDomain() {
		// It names no vendor, so it is meant for whichever cloud the cluster runs on.
		return true
	}
	return slices.ContainsFunc(t.Prefixes, func(prefix string) bool {
		domain, whole := strings.CutSuffix(prefix, "/")
		return whole && resembles(s.domain, domain)
	}) || s.domain != "" && slices.Contains(t.VendorWords, strings.Split(s.domain, ".")[0])
}

// knownKey is one spelling of a declared setting.
type knownKey struct {
	spelling
	key     string
	setting *declared
}

// meantBy returns the known keys that an unknown one may stand for, the most likely first. Each kind of load balancer
// may have its own.
func (t *Table) meantBy(key string) []knownKey {
	typed, ours := t.spell(key), t.isOurs(key)
	if !ours && t.ofOtherVendor(typed) {
		return nil
	}
	generic := typed.inKubernetesDomain()
	// Within our own prefix, any two names as short as elb.id are two edits apart.
	const shortName = 7
	for _, matches := range []func(knownKey) bool{
		func(k knownKey) bool { return typed.whole == k.whole },
		func(k knownKey) bool {
			return resembles(typed.whole, k.whole) && levenshtein.ComputeDistance(typed.whole, k.whole) == 1
		},
		func(k knownKey) bool { return (ours || generic) && typed.subject == k.subject },
		func(k knownKey) bool { return ours && resembles(typed.subject, k.subject) },
		func(k knownKey) bool { return resembles(typed.whole, k.whole) && (!ours || len(k.name) > shortName) },
		func(k knownKey) bool { return ours && overlaps(typed.subject, k.subject) },
		func(k knownKey) bool { return ours && rewords(typed, k) },
		// Under an unknown prefix or none, a name counts only for a setting that secures access.
		func(k knownKey) bool {
			return k.setting.SecuresAccess && typed.domain == "" && typed.subject == k.subject
		},
		func(k knownKey) bool {
			return k.setting.SecuresAccess && k.name != k.subject && resembles(typed.name, k.name)
		},
		func(k knownKey) bool {
			return k.setting.SecuresAccess && generic && resembles(typed.subject, k.subject)
		},
	} {
		if found := t.closest(typed, matches); len(found) > 0 {
			return found
		}
	}
	return nil
}

// closest returns the nearest known key that matches, followed by its equivalents for other kinds of load balancer.
func (t *Table) closest(typed spelling, matches func(knownKey) bool) []knownKey {
	var found []knownKey
	for _, k := range t.known {
		if matches(k) {
			found = append(found, k)
		}
	}
	if len(found) == 0 {
		return nil
	}
	slices.SortStableFunc(found, func(a, b knownKey) int {
		return levenshtein.ComputeDistance(typed.whole, a.whole) - levenshtein.ComputeDistance(typed.whole, b.whole)
	})
	best := found[0]
	if resembles(typed.whole, best.whole) && !best.setting.SecuresAccess {
		// The intended kind is clear, and the other kind ignores that key even when spelt right.
		return found[:1]
	}
	twins := slices.DeleteFunc(slices.Clone(t.known), func(k knownKey) bool {
		return k.setting.Kinds == best.setting.Kinds || !resembles(k.subject, best.subject)
	})
	return append(found[:1], twins...)
}

// guardWordsIn returns the words of a name that ask for encryption, privacy or a certain address.
func (t *Table) guardWordsIn(s spelling) []string {
	const longEnough = 5
	return slices.DeleteFunc(slices.Concat(guardWords, t.GuardWords), func(guard string) bool {
		// A short word would be found inside others by chance, as "ip" is in "gzip".
		found := len(guard) >= longEnough && strings.Contains(s.subject, guard) ||
			slices.ContainsFunc(s.words, func(word string) bool { return strings.HasPrefix(word, guard) })
		return !found
	})
}

// asksForMore reports whether a key is a known one plus a guard word, as internal-ip is internal plus ip.
// The known key cannot stand in for such a key.
func (t *Table) asksForMore(key string, meant knownKey) bool {
	typed, known := t.spell(key), t.guardWordsIn(meant.spelling)
	added := slices.ContainsFunc(t.guardWordsIn(typed), func(guard string) bool { return !slices.Contains(known, guard) })
	return added && len(typed.subject) > len(meant.subject)+1 && strings.Contains(typed.subject, meant.subject)
}

// guardWords apply to every cloud. See [Table.GuardWords].
var guardWords = []string{
	"tls", "mtls", "ssl", "https", "cert", "cipher", "encrypt",
	"private", "internal", "public", "security", "firewall", "waf", "acl", "cidr", "sourcerange", "whitelist", "blacklist", "allow", "deny",
	"ip", "vip", "address", "reserved",
}
