package state

import (
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Kept is what Services of the owner's namespace and name have kept, in any cluster. The newest comes first.
type Kept struct {
	// EIPs are free, about to be, or on the owner's load balancer.
	EIPs      []KeptEIP
	Balancers []KeptBalancer
	// Coming is set while a deleted Service of that name is still being cleaned up after, and will keep something.
	Coming bool
}

// KeptEIP is an EIP that has outlived its Service.
type KeptEIP struct {
	model.EIP
	Note    mark.Kept
	Summary cloud.OwnedResource
}

// KeptBalancer is a load balancer that has outlived its Service.
type KeptBalancer struct {
	ObservedBalancer
	Note    mark.Kept
	Summary cloud.OwnedResource
}
