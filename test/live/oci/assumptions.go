package oci

import (
	"slices"

	"hawser.io/hawser/test/live/probe"
)

const (
	refusalShows = "The cloud's refusal appears on the Service."
	handOverLoss = "A hand-over loses requests until the next probes."
)

// Assumptions lists all that is assumed, in the order of the probes. Each Service is deleted before the next load balancer is made.
func (a *Account) Assumptions() []probe.Assumption {
	return slices.Concat(a.aboutService(&a.lbService, "oci-lb", "LB"), a.aboutService(&a.nlbService, "oci-nlb", "NLB"), a.aboutAPI(), forPeople)
}

func (a *Account) aboutService(s *probe.Service, prefix, kind string) []probe.Assumption {
	return []probe.Assumption{{
		ID: prefix + "-serves", Probe: s.Serves,
		Statement: "The cloud accepts the requests with which Hawser builds an " + kind + " and its security rules, and that then serves.",
		IfWrong:   refusalShows,
		Method:    "Creates a public Service, and sends it a request.",
	}, {
		ID: prefix + "-health-kept", Probe: a.healthSurvives(s),
		Statement: "A backend of an " + kind + " keeps its health when its set's health check changes.",
		IfWrong:   handOverLoss,
		Method:    "Switches the Service's health check, and reads the health meanwhile.",
	}, {
		ID: prefix + "-connections", Probe: a.connectionsSurvive(s),
		Statement: "Updating a backend set of an " + kind + " leaves the connections to its remaining backends open.",
		IfWrong:   "Changes of Nodes cut connections.",
		Method:    "Keeps one connection busy while Hawser replaces the set. A cut counts if it happens twice.",
	}, {
		ID: prefix + "-ranges", Probe: s.ObeysSourceRanges,
		Statement: "The rules that Hawser writes for an " + kind + " shut out the clients that the source ranges do not name.",
		IfWrong:   "A Service with `loadBalancerSourceRanges` is open to all, although it is Ready.",
		Method:    "Shuts your machine out, and lets it in again.",
	}, {
		ID: prefix + "-deletion", Probe: s.LeavesNothing,
		Statement: "An " + kind + " and its rules are gone when the cloud has reported their deletion.",
		IfWrong:   "They stay, and may be billed. `hawser orphans` lists them.",
		Method:    "Deletes the Service, and looks for its mark on balancers and in the security lists of their subnet.",
	}}
}

func (a *Account) aboutAPI() []probe.Assumption {
	return []probe.Assumption{{
		ID: "oci-iam-policy", Probe: a.policySuffices,
		Statement: "The statements of [deploy/oci-policy.txt](../../deploy/oci-policy.txt) are enough to create and delete a Service of either kind.",
		IfWrong:   "A `PermissionMissing` event names the call. OCI gives the same 404 for a missing resource.",
		Method:    "Looks for a missing right on both Services. It needs `LIVE_SHIPPED_POLICY`.",
	}, {
		ID: "oci-shape-refusal", Probe: a.refusalNamesShape,
		Statement: "A tenancy without fixed shapes refuses `100Mbps` with a message that names the shape.",
		IfWrong:   refusalShows + " Use `flexible`.",
		Method:    "Asks for that shape. A refusal counts if the same request succeeds with `flexible`.",
	}, {
		ID: "oci-listing-lag", Probe: a.listingIsPrompt,
		Statement: "A listing shows a new object within five seconds.",
		IfWrong:   "The retry token, which follows from the Service's UID, still prevents a second balancer.",
		Method:    "Creates an LB, and lists until it shows.",
	}, {
		ID: "oci-retry-token", Probe: a.tokenPreventsTwin,
		Statement: "A create that is repeated with its retry token makes no second balancer.",
		IfWrong:   "After a lost reply and a late listing, a Service may get two balancers.",
		Method:    "Repeats the request for that LB.",
	}, {
		ID: "oci-new-backend", Probe: a.newBackendIsNotHealthy,
		Statement: "A new backend is not reported as healthy before it has passed its health check.",
		IfWrong:   handOverLoss,
		Method:    "Adds a backend that cannot answer to an LB, and reads its health.",
	}, {
		ID: "oci-backend-limit", Probe: a.backendsEndAt512,
		Statement: "An LB takes 512 backends in all. Older copies of Oracle's page say 1,024.",
		IfWrong:   "Hawser uses fewer nodes than it could.",
		Method:    "Gives two sets 512 backends together, and then 513.",
	}, {
		ID: "oci-bandwidth-limit", Probe: a.bandwidthEndsAt8000,
		Statement: "A flexible LB takes up to 8,000 Mbps, as the SDK says. Oracle's controller sends up to 8,192.",
		IfWrong:   "Hawser asks for 8,000.",
		Method:    "Asks for each as the maximum. The minimum, which is always billed, stays at 10 Mbps.",
	}, {
		ID: "oci-certificate-rights", Probe: a.certificateNeedsNoKey,
		Statement: "Giving a listener a certificate of the Certificates service needs no right to its private key.",
		IfWrong:   refusalShows + " Allow `manage leaf-certificate-family` in its compartment.",
		Method:    "Gives a private listener the certificate in `LIVE_CERTIFICATE`. It needs `LIVE_SHIPPED_POLICY`.",
	}, {
		ID: "oci-reserved-ip", Probe: a.reservedIPShows,
		Statement: "A subnet's listing shows its free reserved IPs, and a balancer shows which of its addresses are reserved.",
		IfWrong:   "A reserved private IP or IPv6 is refused as not reserved, or gets a false warning.",
		Method:    "Looks up the IPv4 address in `LIVE_RESERVED_IP`, and creates an LB with it.",
	}}
}

var forPeople = []probe.Assumption{{
	ID:        "oci-hidden-instances",
	Statement: "A listing of instances that the policy forbids is refused, or shows no instance at all.",
	IfWrong:   "A policy that hides only some instances of a compartment gets their Nodes deleted, once those are not Ready.",
	Method: "It takes a second policy. Allow a user `read instances` under a condition on a tag that only some instances have, " +
		"and run `oci compute instance list` as that user. It must not show only some.",
}, {
	ID:        "oci-hidden-balancers",
	Statement: "A listing of balancers that the policy forbids is refused, and does not just leave some out.",
	IfWrong:   "A hidden balancer counts as deleted, if it has no reserved IP and its subnet shows.",
	Method:    "It takes a second policy. Do as for `oci-hidden-instances`, with `read load-balancers` and `oci lb load-balancer list`.",
}, {
	ID:        "oci-iam-features",
	Statement: "The statements of deploy/oci-policy.txt for network security groups, reserved addresses and defined tags are enough, also across compartments.",
	IfWrong:   "A `PermissionMissing` event names the call.",
	Method:    "Each takes resources of your own. Create a Service that uses the feature, with the network in another compartment than the instances.",
}, {
	ID:        "oci-queue",
	Statement: "A busy LB accepts an update of another backend set, and carries it out after the work request before it.",
	IfWrong:   "Hawser reports the refusal and sends the update again, so a change of Nodes takes longer.",
	Method:    "Add a Node under a Service with two ports, and check that the Service gets no warning.",
}, {
	ID:        "oci-credentials",
	Statement: "An API key, an instance principal and a workload identity each work, and session tokens are renewed.",
	IfWrong:   "Every call fails. Use an API key.",
	Method:    "A run has one kind, which its report names, and may be too short for a renewal. Let Hawser run for a day, and then create a Service.",
}}
