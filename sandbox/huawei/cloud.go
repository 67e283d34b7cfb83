// Package huawei simulates Huawei Cloud and its partner clouds: IAM, ECS, VPC, EIP, ELB and NAT. It speaks the wire
// protocol, verifies signatures, and its load balancers carry real bytes on a virtual network.
//
// It is written from the public API references and shares no code with the controller or the SDK, so that it is an
// independent check of both. Where the references are silent it takes the stricter reading.
package huawei

import (
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/sandbox/datapath"
	"hawser.io/hawser/sandbox/network"
)

// Options shape a cloud. The zero value works.
type Options struct {
	// Network carries the traffic of load balancers and DNAT rules.
	Network *network.Network
	// Profile is HuaweiCloud unless set.
	Profile Profile
	// Region and Domain make up the hosts, <service>.<region>.<domain>.
	Region, Domain                  string
	ProjectID, AccessKey, SecretKey string
	// EnterpriseProjectID holds the networks, servers and NAT gateways. It is the default one, 0, unless set.
	EnterpriseProjectID string
	// RefusesElasticFlavors lists the elastic flavors, but gives them to no load balancer.
	RefusesElasticFlavors bool
	// SharedSource is the /16 from which shared load balancers probe and forward, 100.125.0.0/16 unless set.
	SharedSource netip.Prefix
	// SubnetCIDR is the range of the default subnet, 10.0.1.0/24 unless set. It must lie in 10.0.0.0/16.
	SubnetCIDR netip.Prefix
	// Latency delays every signed call.
	Latency time.Duration
	// ProvisionTime is how long a load balancer, EIP or DNAT rule stays PENDING_CREATE.
	ProvisionTime time.Duration
	// Second is the length of one of the cloud's seconds. It scales health checks, drains, stickiness, listener
	// timeouts and the lock-out of a key.
	Second time.Duration
	// ApplyLag is how long a change to a load balancer or DNAT rule takes to reach the data path.
	ApplyLag time.Duration
	// Quotas override those of the profile.
	Quotas Quotas
	// OpenDefaultGroup makes the default security group admit everything. As the cloud makes it, it admits only its own members.
	OpenDefaultGroup bool
	// MaxPageSize cuts every page of a list short, whatever limit the client asks for.
	MaxPageSize int
	// Seed decides ids and the order of shuffled lists.
	Seed int64
	// CarriesTraffic, if set, bounds the cost of a large cloud. A load balancer for whose name it returns false opens no
	// port and sends no probe; its members show as healthy while their servers run. It must not use the cloud.
	CarriesTraffic func(name string) bool
	// ProbesNeedListener sends no probe to the members of a pool without a listener. The references do not say which is right.
	ProbesNeedListener bool
	// OmitBodies leaves Body and Reply out of the log of calls. OnWrite still sees them.
	OmitBodies bool
}

func (o Options) withDefaults() Options {
	if o.Network == nil {
		o.Network = network.New()
	}
	o.Profile = cmp.Or(o.Profile, HuaweiCloud)
	o.Region = cmp.Or(o.Region, "sandbox-1")
	o.Domain = cmp.Or(o.Domain, "huaweicloud.test")
	o.ProjectID = cmp.Or(o.ProjectID, "5a4db0c5a4db0c5a4db0c5a4db0c0001")
	o.AccessKey = cmp.Or(o.AccessKey, "SANDBOXACCESSKEY0001")
	o.SecretKey = cmp.Or(o.SecretKey, "sandbox-secret-key-that-opens-nothing-01")
	o.SubnetCIDR = cmp.Or(o.SubnetCIDR, netip.MustParsePrefix("10.0.1.0/24"))
	o.EnterpriseProjectID = cmp.Or(o.EnterpriseProjectID, defaultProject)
	o.SharedSource = cmp.Or(o.SharedSource, netip.MustParsePrefix("100.125.0.0/16"))
	o.Second = cmp.Or(o.Second, time.Second)
	return o
}

// Cloud is one project in one region. It is an http.Handler, and safe for concurrent use.
type Cloud struct {
	*calls.Recorder

	opts   Options
	traits traits
	routes []route
	plane  *datapath.Plane
	keys   keyring
	gate   *calls.Gate
	policy atomic.Pointer[policy]

	vpc     VPC
	subnet  Subnet
	group   string
	flavors []Flavor

	mu      sync.Mutex
	db      *store
	history []version
	listLag time.Duration
	quotas  Quotas
	random  *rand.ChaCha8
	// cursors hold the address last handed out in each subnet. Addresses are not reused at once, so that a test notices a replaced resource.
	cursors    map[string]netip.Addr
	lastPublic netip.Addr
	// zoneSets are the groups of zones that ELB lists. The zones of a dedicated load balancer must all come from one group.
	zoneSets [][]string
	// keyPairs hold the parsed server certificates, by id.
	keyPairs map[string]*tls.Certificate
	// trafficOff holds the ids of the load balancers for which CarriesTraffic returned false.
	trafficOff map[string]bool
	// hidden holds the ids of the servers that signed calls do not see.
	hidden map[string]bool
	// natWrites holds the ids of the NAT gateways that a call is changing.
	natWrites sync.Map
}

// New creates a cloud with one VPC, one subnet, three zones and a default security group.
func New(opts Options) (*Cloud, error) {
	opts = opts.withDefaults()
	traits, ok := profiles[opts.Profile]
	if !ok {
		return nil, fmt.Errorf("unknown profile %q: use %q or %q", opts.Profile, HuaweiCloud, OTC)
	}
	if opts.Second < 0 || opts.MaxPageSize < 0 {
		return nil, fmt.Errorf("options Second (%s) and MaxPageSize (%d) must not be negative", opts.Second, opts.MaxPageSize)
	}
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(opts.Seed))
	gate := newGate(opts)
	c := &Cloud{
		Recorder: gate.Recorder, gate: gate, opts: opts, traits: traits, routes: publishedRoutes(traits),
		quotas: traits.quotas.overriddenBy(opts.Quotas), random: rand.NewChaCha8(seed),
		cursors: map[string]netip.Addr{}, lastPublic: netip.MustParseAddr("198.18.0.9"),
		plane: datapath.New(opts.Network, opts.ApplyLag), keyPairs: map[string]*tls.Certificate{},
		db: &store{}, trafficOff: map[string]bool{},
	}
	c.AddKey(Key{Access: opts.AccessKey, Secret: opts.SecretKey})
	if err := c.createDefaults(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cloud) createDefaults() (err error) {
	if c.vpc, err = c.AddVPC("vpc-default", netip.MustParsePrefix("10.0.0.0/16")); err != nil {
		return err
	}
	if c.subnet, err = c.AddSubnet(SubnetSpec{Name: "subnet-default", CIDR: c.opts.SubnetCIDR, IPv6: true}); err != nil {
		return err
	}
	c.group = c.addDefaultGroup()
	c.flavors, c.zoneSets = c.makeFlavors(), [][]string{c.Zones()}
	return nil
}

// Close stops the data path and releases calls that hang.
func (c *Cloud) Close() {
	c.gate.Close()
	c.plane.Close()
}

// Network is the virtual network that the data path uses.
func (c *Cloud) Network() *network.Network { return c.opts.Network }

// Profile tells which cloud is simulated.
func (c *Cloud) Profile() Profile { return c.opts.Profile }

// Region is the name of the region and of its project.
func (c *Cloud) Region() string { return c.opts.Region }

// Domain is the suffix of every host.
func (c *Cloud) Domain() string { return c.opts.Domain }

// Endpoint is the URL of a service: iam, ecs, vpc (which also serves EIPs), elb or nat.
func (c *Cloud) Endpoint(service string) string {
	return "https://" + service + "." + c.opts.Region + "." + c.opts.Domain
}

// ProjectID is the id of the only project.
func (c *Cloud) ProjectID() string { return c.opts.ProjectID }

// AccessKey is the id of the key that the cloud starts with.
func (c *Cloud) AccessKey() string { return c.opts.AccessKey }

// SecretKey is the secret of the key that the cloud starts with.
func (c *Cloud) SecretKey() string { return c.opts.SecretKey }

// Zones are the three availability zones.
func (c *Cloud) Zones() []string {
	return []string{c.opts.Region + "a", c.opts.Region + "b", c.opts.Region + "c"}
}

// DefaultVPC is the VPC that the cloud starts with.
func (c *Cloud) DefaultVPC() VPC { return c.vpc }

// DefaultSubnet is the subnet that the cloud starts with.
func (c *Cloud) DefaultSubnet() Subnet { return c.subnet }

// DefaultSecurityGroupID names the group that servers get unless told otherwise.
func (c *Cloud) DefaultSecurityGroupID() string { return c.group }

// SetQuotas changes the quotas that are not zero in q. Resources beyond a lowered quota stay.
func (c *Cloud) SetQuotas(q Quotas) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quotas = c.quotas.overriddenBy(q)
}

func (c *Cloud) newID() string {
	// ChaCha8 never fails to read.
	return uuid.Must(uuid.NewRandomFromReader(c.random)).String()
}

func (c *Cloud) newMeta(byAPI bool) Meta {
	now := time.Now().UTC()
	return Meta{ID: c.newID(), Created: now, Updated: now, ByAPI: byAPI}
}

func (c *Cloud) seconds(n int) time.Duration { return time.Duration(n) * c.opts.Second }

// pending tells whether a resource is still being provisioned. What the console makes is ready at once.
func (c *Cloud) pending(m Meta) bool {
	return m.ByAPI && time.Since(m.Created) < c.opts.ProvisionTime
}

func (c *Cloud) provisioningStatus(m Meta) string {
	if c.pending(m) {
		return statusPending
	}
	return statusActive
}

// serviceOf returns the service that a host names, or "".
func (c *Cloud) serviceOf(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if host == "iam."+c.opts.Domain {
		return serviceIAM
	}
	if service, ok := strings.CutSuffix(host, "."+c.opts.Region+"."+c.opts.Domain); ok {
		return service
	}
	return ""
}

// change runs a set-up step under the lock, and propagates its effect to listings and the data path.
func change[T any](c *Cloud, step func() (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	result, err := step()
	if err == nil {
		c.propagateChanges()
	}
	return result, err
}

func (c *Cloud) changeOnly(step func() error) error {
	_, err := change(c, func() (struct{}, error) { return struct{}{}, step() })
	return err
}
