package diff

import (
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Change is a step without its function. Write says which call it stands for.
type Change struct {
	cloud.Step
	Write Write
}

// Write is one of the types below.
type Write interface{ isWrite() }

type write struct{}

func (write) isWrite() {}

// Ref is an existing object's ID, or the Step that creates it.
type Ref struct {
	ID   string
	Step cloud.StepID
}

// The writes to the load balancer.
type (
	// CreateBalancer gives a dedicated load balancer its EIP at once, since some clouds cannot bind one later.
	CreateBalancer struct {
		write
		Want   *state.Balancer
		Fields model.BalancerFields
		EIP    *state.EIP
	}
	// UpdateBalancer changes the load balancer in use, and waits for it.
	UpdateBalancer struct {
		write
		Fields          model.BalancerFields
		FallbackFlavors state.Flavors
	}
	// TagBalancer adds tags to the load balancer in use. Retry is set if the cloud has refused that before.
	TagBalancer struct {
		write
		Tags  []model.Tag
		Retry bool
	}
	// Describe sets the description of a listener, or without a ListenerID that of the load balancer in use.
	Describe struct {
		write
		ListenerID, Description string
	}
	// RemarkBalancer replaces the mark of Owner on a load balancer.
	RemarkBalancer struct {
		write
		Owner       cloud.Owner
		Balancer    model.Balancer
		Description string
	}
	// DeleteBalancer deletes an empty load balancer.
	DeleteBalancer struct {
		write
		model.Balancer
	}
)

// The writes to EIPs.
type (
	// CreateEIP allocates an EIP.
	CreateEIP struct {
		write
		model.EIPRequest
	}
	// BindEIP replaces the EIP of the load balancer in use. A nil EIP is the one just allocated.
	BindEIP struct {
		write
		EIP *model.EIP
	}
	// UnbindEIP takes an EIP off a load balancer.
	UnbindEIP struct {
		write
		EIP  model.EIP
		From *state.ObservedBalancer
	}
	// RenameEIP replaces the mark of Owner on an EIP.
	RenameEIP struct {
		write
		Owner cloud.Owner
		EIP   model.EIP
		Name  string
	}
	// DeleteEIP releases an EIP.
	DeleteEIP struct {
		write
		model.EIP
	}
)

// The writes to IP groups and certificates.
type (
	// CreateIPGroup creates the owner's IP group.
	CreateIPGroup struct {
		write
		model.IPGroupFields
	}
	// UpdateIPGroup replaces the entries in one call, so that no listener is ever open. If a step in After has failed,
	// it writes only Narrowed, if set.
	UpdateIPGroup struct {
		write
		ID                string
		Entries, Narrowed []model.IPEntry
		After             []cloud.StepID
	}
	// AdoptIPGroup puts the owner's mark into the description of an IP group.
	AdoptIPGroup struct {
		write
		model.IPGroup
	}
	// DeleteIPGroup deletes an unused IP group.
	DeleteIPGroup struct {
		write
		model.IPGroup
	}
	// CreateCertificate uploads the certificate of a Secret.
	CreateCertificate struct {
		write
		Secret string
		Fields model.CertificateFields
	}
	// DeleteCertificate deletes an unused certificate.
	DeleteCertificate struct {
		write
		model.Certificate
	}
)

// The writes to listeners. Their fields are computed when they run, with the ids from earlier steps.
type (
	// CreateListener creates a listener on the load balancer in use.
	CreateListener struct {
		write
		Want state.Listener
	}
	// UpdateListener changes a listener. If a step in After has failed, it writes only the access list and renewed
	// certificates.
	UpdateListener struct {
		write
		Has   model.Listener
		Want  state.Listener
		After []cloud.StepID
	}
	// LinkPool makes a pool the default pool of a listener.
	LinkPool struct {
		write
		Listener, Pool Ref
	}
	// DeleteListener deletes a listener, and first its Pool, if set.
	DeleteListener struct {
		write
		Listener model.Listener
		Pool     *state.ObservedPool
	}
)

// The writes to pools, health checks and members.
type (
	// CreatePool creates a pool behind a listener, or without one on the load balancer in use.
	CreatePool struct {
		write
		Listener Ref
		Fields   model.PoolFields
	}
	// UpdatePool changes a pool.
	UpdatePool struct {
		write
		ID     string
		Fields model.PoolFields
	}
	// DeletePool deletes a pool with its members and health check.
	DeletePool struct {
		write
		state.ObservedPool
	}
	// CreateMonitor gives a pool a health check.
	CreateMonitor struct {
		write
		Pool   Ref
		Fields model.MonitorFields
	}
	// UpdateMonitor changes a health check.
	UpdateMonitor struct {
		write
		ID     string
		Fields model.MonitorFields
	}
	// DeleteMonitor deletes the health check of a pool.
	DeleteMonitor struct {
		write
		Pool *state.ObservedPool
	}
	// AddMembers adds members to a pool.
	AddMembers struct {
		write
		Pool     Ref
		PoolName string
		Members  []state.Member
	}
	// SetWeights writes the weights of Members.
	SetWeights struct {
		write
		PoolID  string
		Members []model.Member
	}
	// RemoveMembers removes members. With IfReplaced it does so only if the pool has others by then.
	RemoveMembers struct {
		write
		Pool       model.Pool
		Members    []model.Member
		IfReplaced bool
	}
)
