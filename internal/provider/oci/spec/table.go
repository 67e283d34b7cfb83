// Package spec reads what a Service asks of OCI. It accepts the annotations of oracle/oci-cloud-controller-manager
// and Kubernetes' own fields, and calls no cloud.
package spec

import (
	"slices"
	"strconv"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/setting"
)

// The prefixes of annotations.
const (
	lb     = "service.beta.kubernetes.io/oci-load-balancer-"
	nlb    = "oci-network-load-balancer.oraclecloud.com/"
	oracle = "oci.oraclecloud.com/"
	own    = "hawser.io/"

	onLB, onNLB = "LB", "NLB"
)

// Table declares every setting of this provider.
var Table = &setting.Table{
	Prefixes:    []string{"service.beta.kubernetes.io/oci-", nlb, oracle, oke, own},
	VendorWords: []string{"oci", "oke", "oracle", "hawser"},
	OtherTools:  []string{"oci-native-ingress.oraclecloud.com/", "servicemesh.oci.oracle.com/"},
	OtherCloud:  []string{"kubernetes.io/elb.", "kubernetes.io/natgateway."},
	GuardWords:  []string{"nsg"},
	Synonyms:    map[string]string{"private": "internal"},
	Ignored:     slices.Concat(okeKeys, huaweiKeys),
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

// twin is a setting that has one key for an LB and another for an NLB.
type twin[T any] struct{ lb, nlb *setting.Setting[T] }

func declareTwin[T any](typ setting.Type[T], lbKey, nlbKey string, info setting.Info, nlbAliases ...string) twin[T] {
	first, second := info, info
	first.Key, first.Kinds = lbKey, onLB
	second.Key, second.Kinds, second.Aliases = nlbKey, onNLB, nlbAliases
	return twin[T]{setting.Declare(Table, typ, first), setting.Declare(Table, typ, second)}
}

func (t twin[T]) read(p *parser) setting.Value[T] {
	forLB, forNLB := only(p, api.LB, t.lb), only(p, api.NLB, t.nlb)
	if p.spec.Kind == api.NLB {
		return forNLB
	}
	return forLB
}

// only reads a setting of one kind of balancer. For the other kind it is not given, and its key gets a warning.
func only[T any](p *parser, kind api.Kind, s *setting.Setting[T]) (v setting.Value[T]) {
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
