// Package observe keeps the project's ELB objects and EIPs in memory, and finds those of one Service among them.
package observe

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Project caches the objects of the whole project. Hawser stores no ids in the cluster,
// so only a project-wide view finds a Service's objects whatever its annotations say.
type Project struct {
	API      *api.Client
	Listings *Listings

	Balancers    Collection[model.Balancer, model.BalancerFields]
	Listeners    Collection[model.Listener, model.ListenerFields]
	Pools        Collection[model.Pool, model.PoolFields]
	Monitors     Collection[model.Monitor, model.MonitorFields]
	IPGroups     Collection[model.IPGroup, model.IPGroupFields]
	Certificates Collection[model.Certificate, model.CertificateFields]
	Members      *mirror.Store[MemberSet]
	EIPs         *mirror.Store[model.EIP]

	// RemovedMembers has the ids of deleted members that a listing may still show. A plan that counted on one could
	// remove the last real member.
	RemovedMembers *utilcache.Expiring
	// NoTags records that the cloud refused to tag a load balancer.
	NoTags cache.Refusal
	// refusedMembers has the cloud's reason by [memberKey], so that one bad node does not fail every sync.
	refusedMembers *utilcache.Expiring

	shared         sharedReads
	bandwidths     *cache.Keyed[string, model.Bandwidth]
	slowBandwidths cache.Refusal
}

// MemberSet is the members of one pool. They are cached together because there can be very many.
type MemberSet struct {
	PoolID string
	// Marked is set for the pool of any Service that Hawser serves.
	Marked  bool
	Members []model.Member
}

// Key returns the pool's id.
func (m MemberSet) Key() string { return m.PoolID }

// NewProject makes no call to the cloud.
func NewProject(client *api.Client) *Project {
	p := &Project{
		API:          client,
		Balancers:    newCollection(client.Balancers(), balancerKeys),
		Listeners:    newCollection(client.Listeners(), listenerKeys),
		Pools:        newCollection(client.Pools(), func(p model.Pool) []mirror.Key { return keys(mark.OnPool(p), p.Balancers...) }),
		Monitors:     newCollection(client.Monitors(), func(m model.Monitor) []mirror.Key { return keys(mark.Mark{}, m.Pools...) }),
		IPGroups:     newCollection(client.IPGroups(), func(g model.IPGroup) []mirror.Key { return keys(mark.OnIPGroup(g)) }),
		Certificates: newCollection(client.Certificates(), func(c model.Certificate) []mirror.Key { return keys(mark.OnCertificate(c)) }),
		Members:      mirror.NewStore(func(MemberSet) []mirror.Key { return nil }, nil),
		EIPs:         mirror.NewStore(eipKeys, client.EIP),

		RemovedMembers: utilcache.NewExpiring(),
		refusedMembers: utilcache.NewExpiring(),
		shared:         newSharedReads(client),
		bandwidths:     cache.NewKeyed(24*time.Hour, client.Bandwidth),
	}
	p.Listings = newListings(p)
	return p
}

// MembersOf returns the cached members of a pool.
func (p *Project) MembersOf(poolID string) []model.Member {
	set, _ := p.Members.One(poolID)
	return set.Members
}

// ForgetPool records that a pool was deleted with its members and health check.
func (p *Project) ForgetPool(id string) {
	for _, monitor := range p.Monitors.Find(mirror.Under(id)) {
		p.Monitors.Remove(monitor.ID)
	}
	p.Pools.Remove(id)
	p.Members.Remove(id)
}

// EIPsAt returns the EIP with that address, if the project has it.
func (p *Project) EIPsAt(address string) []model.EIP { return p.EIPs.Find(addressKey(address)) }

// EIPsOf returns a load balancer's EIPs, perhaps twice, since either side may show the binding.
func (p *Project) EIPsOf(lb model.Balancer) []model.BoundEIP {
	bound := slices.Clone(lb.EIPs)
	for _, e := range p.EIPs.Find(mirror.Under(lb.PortID)) {
		bound = append(bound, model.BoundEIP{ID: e.ID, Address: e.Address})
	}
	return bound
}

type memberKey struct {
	poolID string
	at     netip.AddrPort
}

// RecordRefusal remembers for a while that the cloud would not take an address as a member.
func (p *Project) RecordRefusal(poolID string, member netip.AddrPort, err error, age time.Duration) {
	p.refusedMembers.Set(memberKey{poolID, member}, cloud.Describe(err), age)
}

// WhyRefused returns the cloud's reason for a recent refusal, or nothing.
func (p *Project) WhyRefused(poolID string, member netip.AddrPort) string {
	stored, _ := p.refusedMembers.Get(memberKey{poolID, member})
	why, _ := stored.(string)
	return why
}

func (p *Project) wasRemoved(m model.Member) bool {
	_, removed := p.RemovedMembers.Get(m.ID)
	return removed
}

func addressKey(address string) mirror.Key { return mirror.Key("address/" + address) }

func nameKey(name string) mirror.Key { return mirror.Key("name/" + name) }

func serviceKey(owner cloud.Owner) mirror.Key {
	return mirror.Key("service/" + owner.Namespace + "/" + owner.Name)
}

// keys indexes an object by its parents, and by its Service's UID and name.
func keys(m mark.Mark, parents ...model.Ref) (keys []mirror.Key) {
	if m.UID != "" && !m.Unknown() {
		keys = append(keys, mirror.Owned(m.UID), digestKey(cloud.TransferDigest(m.UID)))
	}
	if m.Name != "" {
		keys = append(keys, serviceKey(m.Owner))
	}
	for _, parent := range parents {
		if parent.ID != "" {
			keys = append(keys, mirror.Under(parent.ID))
		}
	}
	return keys
}

func balancerKeys(lb model.Balancer) []mirror.Key {
	keys := append(keys(mark.OnBalancer(lb), model.Ref{ID: lb.PortID}), nameKey(lb.Name), addressKey(lb.Address))
	keys = append(keys, keptKeys(mark.KeptOnBalancer(lb))...)
	if lb.AddressV6 != "" {
		keys = append(keys, addressKey(model.Addr(lb.AddressV6).String()))
	}
	for _, e := range lb.EIPs {
		keys = append(keys, addressKey(e.Address))
	}
	return append(keys, transferKeys(lb.Description)...)
}

// listenerKeys also files a listener under the IP groups and certificates that it uses.
func listenerKeys(l model.Listener) []mirror.Key {
	parents := slices.Clone(l.Balancers)
	for _, id := range slices.Concat(strings.Split(l.Access.GroupID, ","), l.SNI, []string{l.CertificateID}) {
		parents = append(parents, model.Ref{ID: id})
	}
	return append(keys(mark.OnListener(l), parents...), transferKeys(l.Description)...)
}

func eipKeys(e model.EIP) []mirror.Key {
	keys := append(keys(mark.Mark{}, model.Ref{ID: e.PortID}), addressKey(e.Address))
	// The index covers both kinds of cloud. [Project.KeptEIP] then goes by this one.
	keys = append(keys, keptKeys(mark.KeptOnEIP(e, model.Capabilities{NoEIPAlias: true}))...)
	if m := mark.OnEIP(e); m.Present {
		keys = append(keys, mirror.Owned(m.UID), digestKey(cloud.TransferDigest(m.UID)))
	}
	return keys
}
