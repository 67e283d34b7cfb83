package huawei

import "net/netip"

// key is a value that a table finds rows by, other than their id.
type key struct {
	field keyField
	value string
}

type keyField uint8

const (
	balancerField keyField = iota
	poolField
	deviceField
	portField
	bandwidthField
	addressField
)

func onBalancer(id string) key      { return key{balancerField, id} }
func onPool(id string) key          { return key{poolField, id} }
func onDevice(id string) key        { return key{deviceField, id} }
func onPort(id string) key          { return key{portField, id} }
func onBandwidth(id string) key     { return key{bandwidthField, id} }
func atAddress(addr netip.Addr) key { return key{addressField, addr.String()} }

// keyed is a resource that its table indexes, because there are too many to search row by row.
type keyed interface{ keys() []key }

func (l *Listener) keys() []key { return []key{onBalancer(l.LoadBalancerID), onPool(l.PoolID)} }

func (p *Pool) keys() []key { return []key{onBalancer(p.LoadBalancerID)} }

func (m *Member) keys() []key { return []key{onPool(m.PoolID)} }

func (m *Monitor) keys() []key { return []key{onPool(m.PoolID)} }

func (p *Port) keys() []key { return append(mapped(p.addresses(), atAddress), onDevice(p.DeviceID)) }

func (e *EIP) keys() []key {
	return []key{onPort(e.PortID), onBandwidth(e.BandwidthID), atAddress(e.Address)}
}
