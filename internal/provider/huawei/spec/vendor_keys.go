package spec

import "hawser.io/hawser/internal/setting"

// This file lists the keys of related controllers that Hawser does not read, and says what becomes of each.

const (
	// otc is the prefix of opentelekomcloud/cloud-provider-opentelekomcloud.
	otc = "loadbalancer.opentelekomcloud.com/"

	writtenBack = "another controller wrote it for itself"
	ingressOnly = "it configures an Ingress, not a Service"
	otcOnly     = "it is a key of Open Telekom Cloud's own controller"
	ociOnly     = "Hawser reads it on Oracle Cloud only"
)

var withoutEffect = []setting.Ignored{
	{Key: elb + "connection-limit", Why: "the cloud reserves this field and does not act on it"},
	{Key: elb + "mark", Why: writtenBack, Silent: true},
	{Key: elb + "custom-eip-status", Why: writtenBack, Silent: true},
	{Field: option + "lb-provider", Why: "the cloud has one provider"},
	{Field: option + "health-check", Why: "a published example has it, but no controller reads it; use health-check-flag"},
	{Field: "metadataOption.search-order", Why: "Nodes are matched through the server API, not through metadata"},
}

// ingressKeys are from CCE's guide to Ingresses. They get pasted onto Services.
var ingressKeys = []setting.Ignored{
	{Key: elb + "port", Why: ingressOnly},
	{Key: elb + "listen-ports", Why: ingressOnly},
	{Key: elb + "pool-protocol", Why: ingressOnly, AsksFor: "https"},
	{Key: elb + "actions.*", Why: ingressOnly},
	{Key: elb + "conditions.*", Why: ingressOnly},
	{Key: elb + "headers.*", Why: ingressOnly},
	{Key: elb + "cors-*", Why: ingressOnly},
	{Key: elb + "ip", Why: ingressOnly, Use: elb + "id"},
	{Key: elb + "security_policy_id", Why: ingressOnly + ", and Hawser leaves a listener's custom security policy as it is set in the console", Refused: true},
	{Key: elb + "ssl-redirect", Why: ingressOnly + ", and Hawser redirects no request", AsksFor: "true"},
}

var otcKeys = []setting.Ignored{
	{Key: otc + "id", Why: otcOnly, Use: elb + "id"},
	{Key: otc + "subnet-id", Why: otcOnly, Use: elb + "subnet-id"},
	{Key: otc + "vpc-id", Why: otcOnly + ", and the VPC follows from the subnet", Use: elb + "subnet-id"},
	{Key: otc + "availability-zones", Why: otcOnly, Use: elb + "availability-zones"},
	{Key: otc + "l4-flavor-id", Why: otcOnly, Use: elb + "l4-flavor-id"},
	{Key: otc + "lb-algorithm", Why: otcOnly, Use: elb + "lb-algorithm"},
	{Key: otc + "eip-ids", Why: otcOnly, Use: elb + "eip-id"},
	{Key: otc + "eip-bandwidth", Why: otcOnly, Use: elb + "eip-auto-create-option"},
	{Key: otc + "eip-type", Why: otcOnly, Use: elb + "eip-auto-create-option"},
	{Key: otc + "eip-keep", Why: otcOnly, Use: elb + "keep-eip"},
	{Key: otc + "idle-timeout", Why: otcOnly, Use: idleTimeout},
	{Key: otc + "health-check-enabled", Why: otcOnly, Use: elb + "health-check-flag"},
	{Key: otc + "health-check-http-method", Why: otcOnly + ", and Hawser probes with GET"},
	{Key: otc + "health-check-*", Why: otcOnly, Use: elb + "health-check-option"},
}

var ociKeys = []setting.Ignored{
	{Key: own + "load-balancer-id", Why: ociOnly, OtherCloud: true, Use: elb + "id"},
	{Key: own + "load-balancer-name", Why: ociOnly, OtherCloud: true},
	{Key: own + "source-ranges-enforced-elsewhere", Why: ociOnly, OtherCloud: true},
	{Key: own + "health-check-protocol", Why: ociOnly, OtherCloud: true},
	{Key: own + "health-check-port", Why: ociOnly, OtherCloud: true},
	{Key: own + "health-check-path", Why: ociOnly, OtherCloud: true},
}
