package build

import (
	"cmp"
	"fmt"
	"net/http"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file holds what a Service needs to go on as under opentelekomcloud/cloud-provider-opentelekomcloud, and to go back to it.

// otcPortName is that controller's name for the listener and the pool of a port. It is empty for a Service that is not named so.
func (in *input) otcPortName(p spec.Port) string {
	name := in.balancerName()
	if !in.dedicated() || !model.HasOTCPrefix(name) {
		return ""
	}
	return model.Truncate(fmt.Sprintf("%s_%s_%d", name, p.Protocol, p.Port), model.MaxName)
}

// ipGroupName is empty if the port shares the Service's IP group. That controller needs one for each listener, under the
// listener's name, and fails the Service if it finds another.
func (in *input) ipGroupName(p *port) string {
	switch {
	case p.listener == nil || p.changesProtocol():
		return in.otcPortName(p.Port)
	case model.HasOTCPrefix(p.listener.Name):
		return p.listener.Name
	}
	return ""
}

// probeMethod leaves a method that was set in the console, unless the Service uses that controller's settings.
func (in *input) probeMethod(probe spec.Probe, has string) string {
	if has != "" && model.HasOTCPrefix(in.balancerName()) {
		has = http.MethodGet
	}
	return cmp.Or(probe.Method, has)
}

// staysPrivate reports whether the Service asks for an EIP too late. That controller ignores such an edit, so obeying
// it would expose a Service that has been private all along.
func (in *input) staysPrivate() bool {
	// After a restore without the status, only the load balancer shows that the Service was private.
	takenPrivate := in.have.Transfer().From != "" && len(in.have.EIPs) == 0 && len(in.snapshot.Published()) == 0
	return in.spec.Address.OnlyAtCreation && !in.isNew() && (in.lb.Adopting || in.published(in.lb.Address) || takenPrivate)
}

func (b *builder) refuseLateEIP() {
	a := b.spec.Address
	key, text, instead := a.Create.Key, a.Create.Text, "kubernetes.io/elb.eip-auto-create-option"
	if a.EIPID.Given {
		key, text, instead = a.EIPID.Key, a.EIPID.Text, "kubernetes.io/elb.eip-id"
	}
	b.block(cloud.ReasonImmutableSetting, "%s=%q: refused, because load balancer %s is private and this key counts only for a new one; "+
		"remove it to stay private, or use %s to become public", key, text, b.lb.ID, instead)
}

// checkVPC refuses a new load balancer in another VPC than the Service names.
func (b *builder) checkVPC(home *model.Subnet) {
	if v := b.spec.Balancer.VPC; v.Given && b.isNew() && v.V != home.VPCID {
		b.freeze(cloud.ReasonInvalidSetting, "%s=%q: the load balancer's subnet %s is in VPC %s; "+
			"correct or remove this, or name a subnet of that VPC in loadbalancer.opentelekomcloud.com/subnet-id", v.Key, v.Text, home.Name, home.VPCID)
	}
}
