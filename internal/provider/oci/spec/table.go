// Package spec reads what a Service asks of OCI. It accepts the annotations of oracle/oci-cloud-controller-manager
// and Kubernetes' own fields, and calls no cloud.
package spec

import (
	"slices"
	"strconv"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/setting"
)

const onLB, onNLB = "LB", "NLB"

// Table holds every setting of this provider. The reference page lists them in the order of this package's files.
var Table = &setting.Table{
	Prefixes: []string{
		"service.beta.kubernetes.io/oci-", "oci-network-load-balancer.oraclecloud.com/", "oci.oraclecloud.com/",
		"oci-load-balancer.oraclecloud.com/", "hawser.io/",
	},
	VendorWords: []string{"oci", "oke", "oracle", "hawser"},
	OtherTools:  []string{"oci-native-ingress.oraclecloud.com/", "servicemesh.oci.oracle.com/"},
	OtherCloud:  []string{"kubernetes.io/elb.", "kubernetes.io/natgateway."},
	GuardWords:  []string{"nsg"},
	Synonyms:    map[string]string{"private": "internal"},
	Ignored:     slices.Concat(okeKeys, huaweiKeys),
}

func declare[T any](group string, typ setting.Type[T], info setting.Info) *setting.Setting[T] {
	info.Group = group
	return setting.Declare(Table, typ, info)
}

// boolean also takes t and f, as Oracle's controller does.
func boolean() setting.Type[bool] {
	return setting.Scalar(setting.Bool.Values, func(text string) (value, ok bool) {
		if value, err := strconv.ParseBool(text); err == nil {
			return value, true
		}
		return setting.Bool.Parse(text)
	}).WithPattern(`(?i)true|false|on|off|yes|no|[tf10]`)
}

func ocid(what, types string) setting.Type[string] {
	return setting.Pattern("the OCID of "+what, `ocid1\.(`+types+`)\.[a-z0-9.-]{1,230}`)
}

// perKind is a setting that has one key for an LB and another for an NLB.
type perKind[T any] struct{ lb, nlb *setting.Setting[T] }

func declarePerKind[T any](group string, typ setting.Type[T], lbKey, nlbKey string, info setting.Info, nlbAliases ...string) perKind[T] {
	first, second := info, info
	first.Key, first.Kinds = lbKey, onLB
	second.Key, second.Kinds, second.Aliases = nlbKey, onNLB, nlbAliases
	return perKind[T]{declare(group, typ, first), declare(group, typ, second)}
}

func (t perKind[T]) read(p *parser) setting.Value[T] {
	return api.ByKind(p.spec.Kind, readFor(p, api.LB, t.lb), readFor(p, api.NLB, t.nlb))
}

// readFor reads a setting for one kind of balancer. On the other kind it is ignored with a warning.
func readFor[T any](p *parser, kind api.Kind, s *setting.Setting[T]) (v setting.Value[T]) {
	if p.spec.Kind == kind {
		return s.Read(p.Reader)
	}
	for _, key := range append([]string{s.Key}, s.Aliases...) {
		if text, ok := p.service.Annotations[key]; ok {
			p.Warnf(key, text, "ignored: it is for a %s, and the Service has a %s", kind.Noun(), p.spec.Kind.Noun())
		}
	}
	return v
}
