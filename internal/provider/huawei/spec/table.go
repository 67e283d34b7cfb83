// Package spec reads what a Service asks of Huawei Cloud. It accepts the annotations of
// cloud-provider-huaweicloud and of CCE, Kubernetes' own fields and the ConfigMap, and calls no cloud.
package spec

import "hawser.io/hawser/internal/setting"

const (
	elb = "kubernetes.io/elb."
	own = "hawser.io/"
	// option is the ConfigMap's document of load balancer defaults.
	option = "loadBalancerOption."

	bothKinds = "shared, dedicated"

	ingressOnly = "it configures an Ingress, not a Service"
	writtenBack = "another controller wrote it for itself"
)

// GatePrefix and a Service's name make up the type of its pods' readiness gate. It is CCE's.
const GatePrefix = "target-health.elb.k8s.cce/"

// Table declares every setting of this provider.
var Table = &setting.Table{
	Prefixes:   []string{elb, own, "kubernetes.io/natgateway."},
	GuardWords: []string{".acl", "/acl", "whitelist", "blacklist", "allowlist", "denylist", "ipgroup", "source-range", "client-ca"},
	Ignored: []setting.Ignored{
		{Key: elb + "connection-limit", Why: "the cloud reserves this field and does not act on it"},
		{Key: elb + "mark", Why: writtenBack, Silent: true},
		{Key: elb + "custom-eip-status", Why: writtenBack, Silent: true},
		{Key: elb + "port", Why: ingressOnly},
		{Key: elb + "ip", Why: ingressOnly},
		{Key: elb + "listen-ports", Why: ingressOnly},
		{Key: elb + "tls-ciphers-policy", Why: ingressOnly},
		{Key: elb + "pool-protocol", Why: ingressOnly},
		{Key: elb + "actions.*", Why: ingressOnly},
		{Field: option + "lb-provider", Why: "the cloud has one provider"},
		{Field: option + "health-check", Why: "a published example has it, but no controller reads it; use health-check-flag"},
		{Field: "metadataOption.search-order", Why: "Nodes are matched through the server API, not through metadata"},
	},
}

var (
	resourceID = setting.Pattern("an id of up to 64 letters, digits, - or _", `[A-Za-z0-9][A-Za-z0-9_-]{0,63}`)
	word       = setting.Pattern("up to 64 letters, digits, _, - or .", `[\pL0-9_.-]{1,64}`)
)
