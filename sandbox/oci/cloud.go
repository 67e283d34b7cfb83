// Package oci simulates Oracle Cloud Infrastructure: compute, networking, both kinds of load balancer, and the services
// that hand out session tokens. It speaks the wire protocol, verifies signatures, enforces security rules, and its load
// balancers carry real bytes on a virtual network.
//
// It is written from the public API references and shares no code with the controller or the SDK, so that it is an
// independent check of both. Where the references are silent it takes the stricter reading.
package oci

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"sync"
	"time"

	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/sandbox/datapath"
	"hawser.io/hawser/sandbox/network"
)

// Options shape a cloud. The zero value works.
type Options struct {
	// Network carries the traffic of load balancers.
	Network *network.Network
	// Region is sandbox-1 and Domain, the realm's, is oci.test unless set.
	Region, Domain string
	// Latency delays every call.
	Latency time.Duration
	// ProvisionTime is how long the work request that creates a load balancer takes, and UpdateTime any other.
	ProvisionTime, UpdateTime time.Duration
	// Second is the length of one of the cloud's seconds. It scales health checks and idle timeouts.
	Second time.Duration
	// ApplyLag is how long a finished change to a load balancer takes to reach the data path.
	ApplyLag time.Duration
	// LateRefusals accepts a well-formed change that does not fit the load balancer, and fails its work request.
	LateRefusals bool
	// NoQueue makes a busy LB answer 409, as an NLB does.
	NoQueue bool
	// DefaultSecurityList gives both default subnets the one security list that a new VCN has: SSH and ICMP come in, and all goes out.
	DefaultSecurityList bool
	// NoFixedShapes refuses every shape of an LB but the flexible one, as the reference announces. An LB that has one keeps it.
	NoFixedShapes bool
	// PrivateGlobalIPv6 lets a private LB in a public subnet take a global IPv6 address, which the documentation rules out.
	PrivateGlobalIPv6 bool
	// Limits override the defaults.
	Limits map[Limit]int
	// MaxPageSize cuts every page of a list short, whatever limit the client asks for.
	MaxPageSize int
	// EmptyPages puts an empty page before every page of a list.
	EmptyPages bool
	// Seed decides the ids. Two clouds with one seed give the same id to their nth resource of a kind.
	Seed int64
	// CarriesTraffic, if set, bounds the cost of a large cloud. A load balancer for whose name it returns false opens no
	// port and sends no probe; its backends show as healthy. It must not use the cloud.
	CarriesTraffic func(name string) bool
	// OmitBodies leaves Body and Reply out of the log of calls. OnWrite still sees them.
	OmitBodies bool
	// Key is the API key that the cloud starts with. Unless set, it is one that all clouds of the process share.
	Key Key
}

// Cloud is one tenancy in one region. It is an http.Handler, and safe for concurrent use.
type Cloud struct {
	*calls.Recorder

	opts  Options
	gate  *calls.Gate
	plane *datapath.Plane
	keys  keyring

	tenancy, user, compartment string
	vcn                        VCN
	balancerSubnet, nodeSubnet Subnet

	mu sync.Mutex
	store
	closed bool
	limits map[Limit]int
	// policy is nil while every call is allowed.
	policy []grant
	// serials count the ids of each kind, and cursors hold the address last handed out in each range.
	serials      map[string]int
	cursors      map[netip.Prefix]netip.Addr
	queues       map[string]*queue
	workFaults   []*WorkFault
	workHooks    []func(WorkRequest)
	savedReplies map[retryKey]savedReply
}

// New creates a cloud with one compartment, one VCN, and a subnet each for load balancers and nodes. Their security
// lists admit no traffic to or from a load balancer.
func New(opts Options) (*Cloud, error) {
	if opts.Second < 0 || opts.MaxPageSize < 0 {
		return nil, fmt.Errorf("options Second (%s) and MaxPageSize (%d) must not be negative", opts.Second, opts.MaxPageSize)
	}
	if opts.Network == nil {
		opts.Network = network.New()
	}
	opts.Region, opts.Domain = cmp.Or(opts.Region, "sandbox-1"), cmp.Or(opts.Domain, "oci.test")
	opts.Second = cmp.Or(opts.Second, time.Second)
	if opts.Key.PEM == "" {
		opts.Key = defaultKey()
	}
	gate := newGate(opts)
	c := &Cloud{
		Recorder: gate.Recorder, gate: gate, opts: opts, plane: datapath.New(opts.Network, opts.ApplyLag), limits: maps.Clone(defaultLimits),
		serials: map[string]int{}, cursors: map[netip.Prefix]netip.Addr{}, queues: map[string]*queue{}, savedReplies: map[retryKey]savedReply{},
	}
	maps.Copy(c.limits, opts.Limits)
	c.tenancy, c.user = c.newID("tenancy"), c.newID("user")
	c.compartments = []string{c.tenancy}
	c.compartment = c.AddCompartment()
	c.keys.reset()
	c.AddKey(opts.Key)
	if err := c.createDefaults(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close stops the data path and the work requests, and releases calls that hang.
func (c *Cloud) Close() {
	c.gate.Close()
	c.mu.Lock()
	c.closed = true
	for _, q := range c.queues {
		q.timer.Stop()
	}
	c.mu.Unlock()
	c.plane.Close()
}

// Network is the virtual network that the data path uses.
func (c *Cloud) Network() *network.Network { return c.opts.Network }

// Region is the region's full name.
func (c *Cloud) Region() string { return c.opts.Region }

// Domain is the suffix of every host.
func (c *Cloud) Domain() string { return c.opts.Domain }

// TenancyID names the tenancy, which is also the root compartment.
func (c *Cloud) TenancyID() string { return c.tenancy }

// UserID names the user that every API key belongs to.
func (c *Cloud) UserID() string { return c.user }

// CompartmentID names the compartment that holds everything unless told otherwise.
func (c *Cloud) CompartmentID() string { return c.compartment }

// AddCompartment returns the id of a new compartment.
func (c *Cloud) AddCompartment() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := c.newID("compartment")
	c.compartments = append(c.compartments, id)
	return id
}

// Zones are the three availability domains as a Node's label gives them, such as SANDBOX-1-AD-1.
func (c *Cloud) Zones() []string {
	return mapped([]string{"1", "2", "3"}, func(n string) string { return strings.ToUpper(c.opts.Region) + "-AD-" + n })
}

// adPrefix differs from tenancy to tenancy in the real cloud.
const adPrefix = "Uocm:"

// AvailabilityDomains are the Zones as the API names them, such as Uocm:SANDBOX-1-AD-1.
func (c *Cloud) AvailabilityDomains() []string {
	return mapped(c.Zones(), func(zone string) string { return adPrefix + zone })
}

// newID makes ids that sort in the order of creation.
func (c *Cloud) newID(kind string) string {
	c.serials[kind]++
	sum := sha256.Sum256(fmt.Append(nil, c.opts.Seed, kind, c.serials[kind]))
	region := c.opts.Region
	if kind == "tenancy" || kind == "user" || kind == "compartment" {
		region = ""
	}
	return fmt.Sprintf("ocid1.%s.oc1.%s.aaaa%06d%s", kind, region, c.serials[kind], strings.ToLower(base32.StdEncoding.EncodeToString(sum[:30])))
}

func (c *Cloud) seconds(n int) time.Duration { return time.Duration(n) * c.opts.Second }

// locked runs a set-up step under the cloud's lock.
func locked[T any](c *Cloud, step func() (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return step()
}
