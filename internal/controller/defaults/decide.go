package defaults

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/setting"
)

// PlaceholderKey is the annotation of the ConfigMap that the chart renders when it is given no defaults.
// That also happens when an upgrade forgets its values, so such a ConfigMap does not count as an empty one.
const PlaceholderKey = "hawser.io/placeholder"

const whileUnknown = "until then, existing load balancers keep their settings and none is created or deleted"

// candidate is one of the ConfigMaps that may hold the defaults.
type candidate struct {
	types.NamespacedName
	// configMap is nil if it does not exist or has not been read.
	configMap *corev1.ConfigMap
	// unknown is set until the ConfigMap has been read once, and err while it cannot be read.
	unknown bool
	err     error
}

// hasDefaults is true for any ConfigMap, even an empty one, except the chart's placeholder.
func (p candidate) hasDefaults() bool {
	return p.configMap != nil && (len(p.configMap.Data) > 0 || p.configMap.Annotations[PlaceholderKey] == "")
}

type inputs struct {
	source     Source
	candidates []candidate
	// record is the zero Record while recordErr is set.
	record    Record
	recordErr error
	// last holds the defaults in force until now.
	last *setting.Defaults
}

// decision holds the defaults in force, with what the operator should know about them.
type decision struct {
	// defaults is nil while they are unknown.
	defaults *setting.Defaults
	// from is the chosen ConfigMap, and findings are its problems.
	from     candidate
	findings []setting.Finding
	// why says why the ConfigMap is not in force, if it is not.
	why      string
	warnings []string
	// record is nil if the Lease needs no change.
	record *Record
}

func (in inputs) decide() decision {
	d := decision{from: in.chosen()}
	// A placeholder that has not been in force yet must not override a ConfigMap that cannot be read.
	newPlaceholder := d.from.configMap != nil && !in.overridesOthers(d.from)
	for _, p := range in.candidates {
		if p.unknown && (p.Namespace == d.from.Namespace || newPlaceholder) {
			return d.unknown("the ConfigMap %s cannot be read: %v", p.NamespacedName, p.err)
		}
	}
	others := slices.DeleteFunc(slices.Clone(in.candidates), func(p candidate) bool { return p.Namespace == d.from.Namespace || !p.hasDefaults() })
	switch {
	case in.recordErr != nil && (!d.from.hasDefaults() || in.source.Namespace == "" && d.from.Namespace != in.source.trusted()):
		return d.unknown("the defaults are unknown: %v", in.recordErr)
	case len(others) > 0 && !in.overridesOthers(d.from):
		other := others[0]
		return d.unknown("there is a ConfigMap %s, but Hawser takes its defaults from the namespace %s. If it is yours, set --config-namespace=%s "+
			"(configNamespace in the chart). If not, delete it, or put your own defaults in %s",
			other.NamespacedName, d.from.Namespace, other.Namespace, d.from.NamespacedName)
	case d.from.hasDefaults():
		in.parse(&d)
	default:
		in.keepProtective(&d)
	}
	for _, other := range others {
		d.warn("the ConfigMap %s has no effect, since %s counts; delete it, or choose it with --config-namespace=%s",
			other.NamespacedName, d.from.NamespacedName, other.Namespace)
	}
	if d.from.err != nil {
		d.warn("edits of the ConfigMap %s may go unnoticed: %v", d.from.NamespacedName, d.from.err)
	}
	if d.why == "" && in.recordErr == nil {
		d.record = &Record{Namespace: d.from.Namespace, ByFlag: in.source.Namespace != "", Protective: in.source.Table.Protective(d.defaults)}
	}
	return d
}

// chosen returns the ConfigMap to use. Without the flag, the first start takes the first that exists, as the previous controller does.
// That choice is recorded, since anyone who may create a namespace could otherwise change it.
func (in inputs) chosen() candidate {
	namespace := cmp.Or(in.source.Namespace, in.record.Namespace)
	for _, p := range in.candidates {
		if p.Namespace == namespace || namespace == "" && (p.unknown || p.hasDefaults()) {
			return p
		}
	}
	return in.candidates[len(in.candidates)-1]
}

// overridesOthers reports whether other ConfigMaps may be ignored. The chart's placeholder overrides them only if it was in force first.
// Otherwise they hold the defaults from before the chart was installed.
func (in inputs) overridesOthers(p candidate) bool {
	return p.hasDefaults() || p.configMap != nil && in.record.Namespace == p.Namespace
}

func (in inputs) parse(d *decision) {
	d.defaults, d.findings = in.source.Table.ParseDefaults(d.from.configMap.Data)
	d.defaults = cmp.Or(d.defaults, in.last)
	for _, f := range d.findings {
		if f.Severity == setting.Error {
			d.why = fmt.Sprintf("ConfigMap %s: %s", d.from.NamespacedName, d.describe(f))
		}
	}
}

func (in inputs) keepProtective(d *decision) {
	kept, err := in.source.Table.ProtectiveDefaults(in.record.Protective)
	if err != nil {
		*d = d.unknown("the defaults that the Lease %s records cannot be used: %v; create the ConfigMap %s", in.source.Lease, err, d.from.NamespacedName)
		return
	}
	d.defaults = kept
	var values []string
	for _, e := range kept.Effective() {
		values = append(values, fmt.Sprintf("%s=%q", e.Key, e.Value))
	}
	if len(values) > 0 {
		d.warn("the defaults in the ConfigMap %s are gone, and these stay in force: %s. Put the defaults back, or create an empty ConfigMap to drop them; "+
			"with the chart, set any value under defaults", d.from.NamespacedName, strings.Join(values, ", "))
	}
}

func (d decision) unknown(format string, args ...any) decision {
	d.why = fmt.Sprintf(format, args...) + "; " + whileUnknown
	return d
}

func (d *decision) warn(format string, args ...any) {
	d.warnings = append(d.warnings, fmt.Sprintf(format, args...))
}

func (d decision) warning() string { return strings.Join(d.warnings, ". ") }

func (d decision) describe(f setting.Finding) string {
	switch {
	case f.Severity != setting.Error:
		return f.String()
	case d.defaults == nil:
		return f.String() + "; " + whileUnknown
	}
	return f.String() + "; the last good values stay in force"
}
