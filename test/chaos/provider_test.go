package chaos

import (
	"net/netip"
	"testing"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/sandbox/calls"
	huaweisim "hawser.io/hawser/sandbox/huawei"
)

// providers holds the clouds of each provider.
var providers = map[string][]platform{
	"huawei": {onHuawei(huaweisim.HuaweiCloud), onHuawei(huaweisim.OTC)},
	"oci":    {onOCI},
}

// platform is a cloud, with the ways in which it differs from the others.
type platform struct {
	name   string
	traits cloud.Traits
	// hostKey is the annotation in which a Service names an existing load balancer.
	hostKey string
	// classes occur in histories, and interrupted in the test of every call.
	classes     []class
	interrupted []subject
	modes       func(class) []mode
	// prefixes are those that a person could mix up in its keys.
	prefixes []string
	// verbs begin the names of its operations, besides List. One that stands twice fails more often.
	verbs []string
	// A queue must be worked off within so many rounds, with a back-off up to longestPause.
	rounds       int
	longestPause time.Duration

	// rulesAdmit is set if a listener admits only whom security rules let in.
	rulesAdmit bool
	// probesFindPods is set if the policy Local keeps all nodes as backends, and probesOptional if probes can be turned off.
	probesFindPods, probesOptional bool
	// asynchronous is set if writes take effect later, and can fail then.
	asynchronous bool
	// retryTokens is set if the cloud knows a create again when it is repeated.
	retryTokens bool
	// sharedWrite is the operation that may carry the changes of several Services.
	sharedWrite string
	// neededToFollow holds the listings that all Services share, and without which none can follow its backends.
	neededToFollow []string
	// servicesHost is set if a Service may name another's load balancer, and sharersCarryName if its mark there has its name.
	servicesHost, sharersCarryName bool
	// transfers tells the classes whose load balancer a restored Service takes back, and another can be given.
	transfers func(class) bool
	// rulesMove is set if a Service's security rules go to the new owner of its load balancer.
	rulesMove bool
	// marksAll is set if a sweep can find each object by itself, whatever else has been deleted.
	marksAll bool
	// members lists what a class can have for members. One that stands twice is drawn more often.
	members func(class) []memberKind
	// dualStack gives the nodes IPv6 addresses, which a history otherwise decides.
	dualStack bool

	// open gives the world a cluster, and populates the cloud with what belongs to others. A history varies the cloud's options.
	open func(t testing.TB, w *world, h *history) provider
}

// provider adapts the model to one cloud.
type provider interface {
	// spell writes the cloud's annotations for the intent.
	spell(*service)
	// read records every object of the cloud, and describes its load balancers.
	read(recordFunc) []balancer
	// addresses lists where the cloud that was last read takes traffic, and the public addresses that a Service could keep.
	addresses() (frontends []frontend, eips []netip.Addr)
	// releaseKept gives up the address that a deleted Service has left to its user.
	releaseKept(*service)
	// clearByHand deletes those of an orphan's objects that the docs leave to a person.
	clearByHand(*service)
	inventory() *inventory.Inventory
	// mistakes lists the wrong values that a person could give the Service's keys, and the edits that the cloud cannot make.
	mistakes(*service) []mistake
	// names gives the name of a Service's own load balancer, and a part of the mark on a port's listener.
	names(*service, port) (balancerName, listenerMark string)
	// expect checks the objects of a Service at rest, and returns how many it should have.
	expect(*service) tally

	// createAsPredecessor makes what the cloud's own controller would have left for a Service, and returns its address.
	createAsPredecessor(*service) netip.Addr
	// join adds a node, and destroy deletes one's server.
	join(name string)
	destroy(cloud.Node) error
	// changes lists what a person could do to the Service's objects.
	changes(*history, *service) []change
	// hinder starts a trouble of this cloud that lasts until it is cured.
	hinder(*history)
	// mishapOf returns what can go wrong with a call on this cloud only, to be done just before it. It may be nil.
	mishapOf(calls.Call) *change
}

type class string

const (
	shared    class = "shared"
	dedicated class = "dedicated"
	dnat      class = "dnat"
	// onExistingELB is a Service on an existing load balancer, which it names in elb.id.
	onExistingELB class = "reuse"

	lb  class = "lb"
	nlb class = "nlb"
	// These name another's balancer in hawser.io/load-balancer-id.
	onExistingLB  class = "lb-reuse"
	onExistingNLB class = "nlb-reuse"
)

func (c class) usesExistingBalancer() bool {
	return c == onExistingELB || c == onExistingLB || c == onExistingNLB
}

func (c class) ownsBalancer() bool { return c != dnat && !c.usesExistingBalancer() }

func (c class) forwardsPackets() bool { return c == dnat || c == nlb || c == onExistingNLB }

func (c class) endsTLS() bool { return !c.forwardsPackets() }

// gainsPublicAddress reports whether a private load balancer can become public.
func (c class) gainsPublicAddress() bool { return c == shared || c == dedicated }

// families are those that a Service can have where nodes have IPv6. The existing load balancers have none.
func (c class) families() []families {
	switch c {
	case dedicated, nlb:
		return []families{ipv4Only, dualStack, dualStack, ipv6Only, ipv6First}
	case lb:
		return []families{ipv4Only, dualStack}
	default:
		return []families{ipv4Only}
	}
}

// bases are the ports that a Service can have.
func (c class) bases() []int {
	if c == lb || c == onExistingLB {
		return []int{webPort, securePort, sparePort}
	}
	return []int{webPort, securePort, udpPort}
}

func (c class) algorithms() (usual, other string) {
	if c.forwardsPackets() {
		return "FIVE_TUPLE", "TWO_TUPLE"
	}
	return "ROUND_ROBIN", "LEAST_CONNECTIONS"
}
