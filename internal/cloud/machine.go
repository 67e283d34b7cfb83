package cloud

import (
	"net/netip"
	"slices"
)

// MachineState is what the cloud's listing of servers means for a Node's traffic.
type MachineState int

const (
	// MachineUp takes traffic. So does a Ready Node of which the cloud says nothing.
	MachineUp MachineState = iota
	// MachineUnknown is a Node whose server is in doubt, or is not known while the Node is not Ready.
	// It stays a backend, but does not become one.
	MachineUnknown
	// MachineStopped stays a backend only where there is no other.
	MachineStopped
	// MachineDeleted is treated like MachineStopped.
	MachineDeleted
	// MachineOutside takes traffic only from a Service that asks for it.
	MachineOutside
	// MachineMismatched takes no traffic, since its addresses may be another machine's.
	MachineMismatched
)

// Down reports whether the cloud shows the server as stopped or deleted.
func (m MachineState) Down() bool { return m == MachineStopped || m == MachineDeleted }

// Foreign reports whether the Node says nothing about the cluster's place in the cloud.
func (m MachineState) Foreign() bool { return m == MachineOutside || m == MachineMismatched }

// Exclusion is empty for a machine that takes the traffic of any Service.
func (m MachineState) Exclusion() Exclusion {
	switch m {
	case MachineStopped:
		return "have a server that is stopped"
	case MachineDeleted:
		return "have a server that is deleted"
	case MachineOutside:
		return "are outside the cloud"
	case MachineMismatched:
		return "have the providerID or address of another machine"
	case MachineUp, MachineUnknown:
	}
	return ""
}

// FixedIPs returns the addresses of all interfaces. The server may be nil.
func (s *Server) FixedIPs() (ips []netip.Addr) {
	if s == nil {
		return nil
	}
	for _, nic := range s.NICs {
		ips = append(ips, nic.Fixed...)
	}
	return ips
}

// wrongNICs returns the ids of the interfaces of the servers that are some Node's WrongServer, and no Node's own.
func wrongNICs(nodes []*Node) map[string]bool {
	servers := map[string]*Server{}
	for _, node := range nodes {
		if node.WrongServer != nil {
			servers[node.WrongServer.ID] = node.WrongServer
		}
	}
	for _, node := range nodes {
		if node.Server != nil {
			delete(servers, node.Server.ID)
		}
	}
	ids := map[string]bool{}
	for _, server := range servers {
		for _, nic := range server.NICs {
			ids[nic.ID] = true
		}
	}
	return ids
}

// machinesByAddress gives an address that Nodes share the best of their states.
func machinesByAddress(nodes []*Node) map[netip.Addr]MachineState {
	machines := map[netip.Addr]MachineState{}
	note := func(machine MachineState, ips []netip.Addr) {
		for _, ip := range ips {
			if other, noted := machines[ip]; !noted || machine < other {
				machines[ip] = machine
			}
		}
	}
	for _, node := range nodes {
		note(node.Machine, slices.Concat(node.InternalIPs, node.NodeIPs, node.Server.FixedIPs()))
		note(MachineMismatched, node.WrongIPs)
	}
	return machines
}
