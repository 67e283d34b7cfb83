package spec

import (
	"slices"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/setting"
)

// otherKind refuses an NLB's key on an LB, and the reverse, where ignoring it would expose more than was meant.
func (p *parser) otherKind() {
	s := p.spec
	refuseOtherKind(p, internal, "would be public all the same", "true", func(private bool) bool { return private && !s.Address.Internal.V })
	if !s.Balancer.Existing.Given {
		refuseOtherKind(p, subnet1, "would be in the cloud-config's subnet", "this subnet", func(id string) bool { return id != p.config.Subnet1 })
		refuseOtherKind(p, groups, "would be in none of these groups", "these groups", func(ids []string) bool { return len(ids) > 0 })
	}
	if p.service.Annotations[ModeKey] == "" && s.Access.AdmitsClients() {
		shuts := func(mode config.Mode) bool { return !Access{Mode: mode}.AdmitsClients() }
		if refuseOtherKind(p, listMode, "would get rules for clients all the same", "this mode", shuts) {
			s.Access.RulesInvalid = true
		}
	}
	if refuseOtherKind(p, nodeSelector, "would send traffic to every node", "this selector", nil) {
		s.Backends.Selector.Invalid = true
	}
}

// refuseOtherKind reports the other kind's key unless the Service has the right one too. outcome and value complete the
// message. matters selects the values that must not be ignored; nil selects all.
func refuseOtherKind[T any](p *parser, t perKind[T], outcome, value string, matters func(T) bool) (refused bool) {
	right, wrong := t.lb, t.nlb
	if p.spec.Kind == api.NLB {
		right, wrong = wrong, right
	}
	text := p.service.Annotations[wrong.Key]
	if text == "" || p.service.Annotations[right.Key] != "" {
		return false
	}
	v := wrong.Read(Table.Reader(map[string]string{wrong.Key: text}, nil))
	if !v.Invalid && matters != nil && !matters(v.V) {
		return false
	}
	p.dropFindings(wrong.Key)
	p.Errorf(wrong.Key, text, "a %s does not read this key, and %s; set %s to %s, or remove this", p.spec.Kind.Noun(), outcome, right.Key, value)
	return true
}

// dropFindings removes a key's findings, so that a more precise one can replace them.
func (p *parser) dropFindings(key string) {
	p.Findings = slices.DeleteFunc(p.Findings, func(f setting.Finding) bool { return f.Key == key })
}
