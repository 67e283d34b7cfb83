package observe

import (
	"slices"
	"strings"

	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/setting"
)

// Pins reports whether the Service itself names an EIP.
// Any annotation counts, since its key may be misspelt. Only its whole value counts, since tools copy the status into longer ones.
func (s Service) Pins(e model.EIP) bool {
	names := func(text string) bool {
		text = strings.TrimSpace(text)
		return strings.EqualFold(text, e.ID) || text == e.Address
	}
	texts := slices.Clone(s.Service.Spec.ExternalIPs)
	for key, value := range s.Service.Annotations {
		// That one only says which load balancer to take.
		if key != setting.TransferFromKey {
			texts = append(texts, value)
		}
	}
	return s.Spec.NamesEIP(e) || slices.ContainsFunc(texts, names)
}

// Keep says what the Service asks to outlive it, given its EIPs.
func (s Service) Keep(eips []model.EIP) mark.Keep {
	switch {
	case s.Spec.Balancer.Retain:
		return mark.KeepAll
	case s.Spec.Address.KeepEIP || slices.ContainsFunc(eips, s.Pins):
		return mark.KeepEIP
	}
	return ""
}
