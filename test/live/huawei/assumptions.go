package huawei

import (
	"slices"

	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/test/live/probe"
)

const refusalShows = "The cloud's refusal appears on the Service."

// Assumptions lists all that is assumed, in the order of the probes. That order keeps to two load balancers at a time.
func (a *Account) Assumptions() []probe.Assumption {
	return slices.Concat(a.aboutReads(), a.aboutServices(), a.aboutDedicated(), a.aboutShared(), forPeople)
}

func (a *Account) aboutReads() []probe.Assumption {
	return []probe.Assumption{{
		ID: "hw-node-uuid", Probe: a.uuidIsServerID,
		Statement: "A Node's system UUID is its server's id. On bare metal it may not be.",
		IfWrong:   "Hawser has to [match the Node](nodes.md) by its address or name.",
		Method:    "Compares the two for up to five Nodes.",
	}, {
		ID: "hw-not-found", Probe: a.missingIsRecognised,
		Statement: "ECS, ELB and EIP report a missing resource with an error code that Hawser knows.",
		IfWrong:   "Hawser does not believe that the resource is gone. The Node of a deleted server stays, and the deletion of a Service may wait.",
		Method:    "Reads a server, a load balancer and an EIP by a random id.",
	}, {
		ID: "hw-listing-lag", Probe: a.listingIsPrompt,
		Statement: "A listing shows a new object within five seconds.",
		IfWrong:   "After a lost reply a second object may be made. It carries the mark, and is deleted once both are seen.",
		Method:    "Creates an IP group, and lists until it shows.",
	}, {
		ID: "otc-nl-ip-groups", Probe: a.on(a.ipGroupsExist, config.OTCNetherlands),
		Statement: "IP groups exist in `eu-nl`.",
		IfWrong:   "Services with source ranges are not opened there.",
		Method:    "Creates one.",
	}, {
		ID: "otc-nat-marker", Probe: a.onOTC(a.natTakesMarker),
		Statement: "Open Telekom Cloud's NAT listings obey or ignore `marker`, which only its error table mentions.",
		IfWrong:   "Listing fails, and DNAT Services are not served.",
		Method:    "Lists the gateways and the DNAT rules. The project must have a rule already, and the key the right to list it.",
	}, {
		ID: "hw-certificate-names", Probe: a.takesSeveralNames,
		Statement: "A certificate may have several DNS names. Open Telekom Cloud allows 100, but also lists the error `ELB.8909`.",
		IfWrong:   refusalShows,
		Method:    "Uploads a certificate with one name, and then one with two.",
	}}
}

func (a *Account) aboutServices() []probe.Assumption {
	dedicated := a.aboutService(&a.dedicatedService, "dedicated")
	dedicated = slices.Insert(dedicated, 1, probe.Assumption{
		ID: "hw-idle-pool-health", Probe: a.idlePoolIsChecked,
		Statement: "A pool without a listener is health-checked.",
		IfWrong: "A [switch of TLS to the members](../guides/tls.md) waits in vain for 20 seconds, and the port is then interrupted until they pass. " +
			"With HTTP probes it may wait until the pods refuse the old protocol.",
		Method: "Adds such a pool to the Service's load balancer, with a member that is healthy behind the listener.",
	})
	shared := a.aboutService(&a.sharedService, "shared")
	for i := range shared {
		shared[i].Probe = a.withShared(shared[i].Probe)
	}
	return slices.Concat(dedicated, shared, []probe.Assumption{{
		ID: "hw-iam-policy", Probe: a.policySuffices,
		Statement: "[deploy/iam-policy.json](../../deploy/iam-policy.json) is enough to create and delete a Service of either kind.",
		IfWrong:   "A `PermissionMissing` event names the action. Add it to the policy.",
		Method:    "Looks for a missing right on both Services. It needs `LIVE_SHIPPED_POLICY`.",
	}})
}

func (a *Account) aboutService(s *probe.Service, class string) []probe.Assumption {
	return []probe.Assumption{{
		ID: "hw-" + class + "-serves", Probe: s.Serves,
		Statement: "The cloud accepts the requests with which Hawser builds a " + class + " load balancer, and that then serves.",
		IfWrong:   refusalShows,
		Method:    "Creates a public Service, and sends it a request.",
	}, {
		ID: "hw-" + class + "-drift", Probe: a.driftShows(s),
		Statement: "The listing of pools shows that a member of a " + class + " load balancer was deleted, so that Hawser puts it back.",
		IfWrong:   "A member that is deleted in the console stays missing.",
		Method:    "Deletes a member of the Service, and waits for the next drift check.",
	}, {
		ID: "hw-" + class + "-ranges", Probe: s.ObeysSourceRanges,
		Statement: "A " + class + " load balancer shuts out the clients that its listener's IP group does not name.",
		IfWrong:   "A Service with `loadBalancerSourceRanges` is open to all, although it is Ready.",
		Method:    "Shuts your machine out, and lets it in again.",
	}, {
		ID: "hw-" + class + "-deletion", Probe: s.LeavesNothing,
		Statement: "A " + class + " load balancer, its pools, its EIP and its IP group are gone when the cloud has accepted their deletion.",
		IfWrong:   "They stay, and are billed. `hawser orphans` lists them.",
		Method:    "Deletes the Service, and looks for its mark.",
	}}
}

func (a *Account) aboutDedicated() []probe.Assumption {
	return []probe.Assumption{{
		ID: "hw-mixed-flavors", Probe: a.flavorsMix,
		Statement: "A load balancer with an elastic flavor takes a fixed one for its other layer. " +
			"Hawser tries that only if you name it, or after the elastic one is refused.",
		IfWrong: refusalShows + " Name flavors of one sort for both layers.",
		Method:  "Creates such a load balancer, or after a refusal one with two elastic flavors.",
	}, {
		ID: "hw-eip-bind", Probe: a.eipBinds,
		Statement: "An EIP can be bound to an existing dedicated load balancer. On Open Telekom Cloud EIP v3 does that, " +
			"as its EIP reference says and its ELB reference denies. In `eu-nl` and on the other clouds, VPC v1 does.",
		IfWrong: "Making a private Service public fails. An EIP asked for at creation is bound in that call.",
		Method:  "Binds one.",
	}, {
		ID: "hw-eip-listed", Probe: a.eipIsListed,
		Statement: "A dedicated load balancer lists its EIP as soon as that is bound. This matters on Open Telekom Cloud, where the EIP does not name its port.",
		IfWrong:   "Hawser takes the EIP to be in use elsewhere, and may allocate a second one.",
		Method:    "Reads the load balancer once the EIP shows as bound.",
	}, {
		ID: "hw-eip-unbind", Probe: a.eipUnbinds,
		Statement: "The API that binds an EIP to a dedicated load balancer also unbinds it, except in `eu-nl`.",
		IfWrong:   "Making a public Service private fails, and so does a change of its EIP.",
		Method:    "Unbinds it.",
	}, {
		ID: "otc-app-cookie", Probe: a.onOTC(a.takesAppCookie),
		Statement: "Dedicated load balancers on Open Telekom Cloud take `APP_COOKIE`, as the SDK says and the reference denies.",
		IfWrong:   "The cloud refuses the pool, or clients do not stick. Use `HTTP_COOKIE`.",
		Method:    "Creates a pool with `HTTP_COOKIE`, and then one with `APP_COOKIE`. It sends no request through them.",
	}, {
		ID: "otc-ipv6", Probe: a.onOTC(a.takesIPv6),
		Statement: "IPv6 load balancers exist on Open Telekom Cloud.",
		IfWrong:   refusalShows,
		Method:    "Gives a dedicated load balancer a private IPv6 address. The Nodes' subnet must have IPv6.",
	}, {
		ID: "hw-null-policy", Probe: a.nullRemovesPolicy,
		Statement: "`null` takes a custom security policy off a listener.",
		IfWrong:   "The Service is not Ready. Take the policy off in the console.",
		Method:    "Puts the policy in `LIVE_SECURITY_POLICY` on a listener, and takes it off.",
	}}
}

func (a *Account) aboutShared() []probe.Assumption {
	const useDedicated, lacksCheck = refusalShows + " Use dedicated load balancers.", refusalShows + " The port lacks that health check."
	return []probe.Assumption{{
		ID: "hw-shared-sold", Probe: a.withShared(a.sharedIsSold),
		Statement: "Shared load balancers are still sold.",
		IfWrong:   useDedicated,
		Method:    "Creates one. A refusal counts if the same subnet takes a dedicated one.",
	}, {
		ID: "hw-shared-v3", Probe: a.withShared(a.v3ManagesShared),
		Statement: "ELB v3 manages the listeners, pools, members and health checks of shared load balancers. The sources document this in part.",
		IfWrong:   useDedicated,
		Method:    "Creates and deletes one of each, and changes the pool and the check. A refusal counts if a dedicated load balancer takes the same calls.",
	}, {
		ID: "hw-shared-https-check", Probe: a.withShared(a.sharedTakesCheck(model.HTTPS, "/")),
		Statement: "Shared load balancers take HTTPS health checks, which ELB v2 and the SDK do not list.",
		IfWrong:   lacksCheck,
		Method:    "Creates an HTTP check, and then an HTTPS one.",
	}, {
		ID: "hw-check-path", Probe: a.withShared(a.sharedTakesCheck(model.HTTP, "/healthz?full=1")),
		Statement: "The path of a health check may hold `=`, which ELB v2 and the SDK do not list.",
		IfWrong:   lacksCheck,
		Method:    "Creates a check without it and then one with it, on a shared load balancer.",
	}, {
		ID: "hw-shared-tls-policy", Probe: a.withShared(a.sharedObeysTLSPolicy),
		Statement: "Shared load balancers obey `tls_ciphers_policy`, as ELB v2 says and v3 denies.",
		IfWrong:   "The listener has the cloud's default policy. A `WeakTLSPolicy` warning shows if that is a weak one.",
		Method:    "Shakes hands with TLS 1.1 and 1.2, under `tls-1-0` and under `tls-1-2`.",
	}, {
		ID: "hw-shared-v3-delete", Probe: a.withShared(a.v3DeletesShared),
		Statement: "ELB v3 deletes shared load balancers. The sources document this in part.",
		IfWrong:   useDedicated + " Delete the shared ones in the console.",
		Method:    "Empties one, and deletes it.",
	}}
}

var forPeople = []probe.Assumption{{
	ID:        "hw-ipv6-bandwidth",
	Statement: "A null `id` in `ipv6_bandwidth` takes an IPv6 address out of its bandwidth, as Huawei's Terraform provider assumes. The SDK cannot send one.",
	IfWrong:   "`hawser.io/internal` fails with the cloud's refusal. If the cloud ignores the field instead, the address stays public.",
	Method: "No reply shows the bandwidth. Create a dual-stack Service with `hawser.io/ipv6-bandwidth-id`, then replace that annotation with " +
		"`hawser.io/internal: \"true\"`. The IPv6 address must stop answering from the internet.",
}, {
	ID:        "otc-members-overlap",
	Statement: "Open Telekom Cloud takes ten calls to the members of one pool at once, as its Terraform provider assumes of ELB v3.",
	IfWrong:   "Hawser sends the refused calls again in turn, so members change more slowly.",
	Method:    "It takes ten Nodes. Create a Service of each kind, and look in Hawser's log for a `CreateMember` that was refused.",
}, {
	ID:        "otc-idle-layer-free",
	Statement: "On Open Telekom Cloud an elastic layer without listeners adds nothing to the bill, since it uses no capacity.",
	IfWrong:   "It shows on the bill. Name the flavor `Elastic` for the layer that new Services need, in the ConfigMap or the annotation.",
	Method:    "Only the bill shows it. Keep a TCP Service for a day, and look for a charge for layer 7.",
}, {
	ID:        "hw-iam-actions",
	Statement: "Adding a zone needs the IAM action `elb:loadbalancers:put`, and tagging an EIP `vpc:publicipTags:create` or `vpc:publicipTags:delete`.",
	IfWrong:   refusalShows,
	Method:    "It takes a second key. Deny it those actions, add a zone and a tag to a Service, and read which action each refusal names.",
}, {
	ID: "hw-iam-narrow",
	Statement: "[deploy/iam-policy-narrow-untested.json](../../deploy/iam-policy-narrow-untested.json) is enough. " +
		"Its names come from Open Telekom Cloud's permission tables, which list none for batch calls or forced deletes.",
	IfWrong: refusalShows + " Add the action that it names.",
	Method:  "A key cannot read its own policy. Give Hawser only this one, run `make test-live`, and look for \"missing right\".",
}, {
	ID:        "hw-enterprise-project",
	Statement: "A key of an enterprise project may read and change ports, and read flavors, zones and quotas.",
	IfWrong:   refusalShows + " Grant those actions for the whole project.",
	Method: "A probe would have to change the ports of your Nodes. With such a key, run `hawser doctor`, " +
		"and create a Service with `hawser.io/manage-security-group: \"true\"`.",
}, {
	ID: "hw-check-pace",
	Statement: "Healthy members go on serving when only `delay` and `max_retries` of their health check change. " +
		"The manuals warn of status 503 after a change of its protocol.",
	IfWrong: "A new port is interrupted once, some seconds after its first answer. " +
		"Set `delay` in `kubernetes.io/elb.health-check-option`, which spares it that change.",
	Method: "No reply shows a short gap. Create a Service, and send it requests without a pause for a minute. None may fail after the first answer.",
}, {
	ID:        "hw-empty-listings",
	Statement: "VPC and EIP answer a key that may not list something with an empty list or a 403, and never with a part of the list.",
	IfWrong:   "Hawser takes a hidden resource for a missing one, and may allocate a second EIP.",
	Method:    "It takes a second key. Deny it `vpc:publicIps:list` while a public Service exists. `hawser doctor` must name that action.",
}, {
	ID:        "hw-credentials",
	Statement: "Each [kind of credential](../huawei/credentials.md) works, and temporary ones are renewed.",
	IfWrong:   "Every call fails. Use an access key.",
	Method:    "A run has one kind, which its report names, and is too short for a renewal. Let Hawser run for two days, and then run `hawser doctor`.",
}, {
	ID:        "hw-hosts",
	Statement: "The hosts of each profile, which come from that cloud's SDK or Terraform provider, are still right.",
	IfWrong:   "Calls fail. Override the endpoint in the [cloud-config](../huawei/cloud-config.md).",
	Method:    "A run has one profile, which its report names. Say with the report whether you had to override an endpoint.",
}, {
	ID:        "hw-routes",
	Statement: "[Pod routes](../huawei/routes.md) carry traffic between pods on different Nodes.",
	IfWrong:   "Pods reach only those on their own Node. Use an overlay network.",
	Method:    "A probe would have to change your VPC's route table. Switch routes on in a new cluster, and connect from a pod to one on another Node.",
}, {
	ID:        "hw-dnat",
	Statement: "The [DNAT rules](../huawei/dnat.md) that Hawser writes are accepted, and carry traffic.",
	IfWrong:   refusalShows,
	Method:    "It takes a NAT gateway, which the probes do not buy. Create a Service with `kubernetes.io/elb.class: dnat`, and send it a request.",
}, {
	ID:        "hw-dnat-in-turn",
	Statement: "A NAT gateway takes a write while the rule of an earlier call is pending. Only calls that overlap get the error `NAT.0106`.",
	IfWrong:   "Services that change at the same time report that error, and are retried.",
	Method:    "It takes a NAT gateway too. Create ten Services of class `dnat` at once, and look for `NAT.0106` in their events.",
}}
