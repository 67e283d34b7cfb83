package cloud

// MachineState says whether a Node takes traffic, going by the cloud's listing of servers.
type MachineState int

const (
	// MachineUp takes traffic. It includes a Ready Node that the cloud does not list.
	MachineUp MachineState = iota
	// MachineUnknown means that the server is uncertain, or is not found while the Node is not Ready. The Node stays a
	// backend, but does not become one.
	MachineUnknown
	// MachineStopped stays a backend only where there is no other.
	MachineStopped
	// MachineDeleted is treated like MachineStopped.
	MachineDeleted
	// MachineOutside is not in the cloud, and takes traffic only from Services that opt in.
	MachineOutside
	// MachineMismatched takes no traffic, since its addresses may be another machine's.
	MachineMismatched
)

// Down reports whether the server is stopped or deleted.
func (m MachineState) Down() bool { return m == MachineStopped || m == MachineDeleted }

// Foreign reports whether the Node must be ignored when working out the cluster's network and zones.
func (m MachineState) Foreign() bool { return m == MachineOutside || m == MachineMismatched }

// Exclusion says why the machine takes no traffic, or is empty.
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
