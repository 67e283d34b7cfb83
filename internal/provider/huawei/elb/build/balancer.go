package build

import (
	"net/netip"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func (b *builder) describeBalancer() {
	if b.frozen {
		b.recordRetainPolicy()
		return
	}
	b.Desired.AdoptEIP = true
	if b.have.OnExistingLB() {
		return
	}
	asked := b.spec.Balancer
	want := &state.Balancer{
		Dedicated:         b.dedicated(),
		Name:              b.balancerName(),
		Description:       b.description(b.lb.Description, b.keepNote()),
		Tags:              append(mark.Tags(b.snapshot.Owner), asked.Tags.V...),
		Subnet:            b.network.home,
		IPv4:              b.spec.Address.IPv4 && b.network.home != nil,
		Zones:             b.network.zones,
		BackendNetworkIDs: b.network.backendIDs,
		Flavors:           b.flavors.chosen.ids(),
		FallbackFlavors:   b.flavors.fallback.ids(),
		SpareFlavors:      b.flavors.spare.ids(),
		IPTargets:         b.takesIPTargets(),
		SubnetV6:          b.network.subnetV6,
		BandwidthV6ID:     asked.BandwidthV6.V,
	}
	switch {
	case b.isNew():
		want.Address, want.AddressOptional = b.privateAddress()
		want.Description = b.withCreationNotes(want.Description)
	case want.IPv4 && b.lb.Dedicated && b.lb.Address == "":
		b.NewAddress = true
		want.IPv4 = !b.NoNewAddress
	}
	want.Description = b.withTagKeys(want.Description)
	b.Desired.Balancer = want
}

func (b *builder) enterpriseProject() string {
	id := b.Config.EnterpriseProjectID
	if v := b.spec.Balancer.EnterpriseProject; v.Given {
		id = v.V
	}
	if b.can.NoDefaultProject && id == "0" {
		return ""
	}
	return id
}

// takesIPTargets reports whether the load balancer has "IP as backend" switched on, or is about to.
func (b *builder) takesIPTargets() bool {
	return b.lb.IPTargets || b.spec.Balancer.CrossVPC.V && !b.frozen && !b.have.OnExistingLB()
}

// balancerName keeps a name that the previous controller gave, under any cluster name.
// After a rollback, that controller looks for it.
func (in *input) balancerName() string {
	owner, has := in.snapshot.Owner, in.lb.Name
	fromPrevious := has == "cce-lb-"+owner.UID || strings.HasPrefix(has, "k8s_service_") && strings.HasSuffix(has, "_"+owner.Namespace+"_"+owner.Name)
	if (fromPrevious || model.IsOTCName(has, owner.Namespace, owner.Name)) && !in.spec.Balancer.NameGiven {
		return has
	}
	return in.spec.Balancer.Name
}

// privateAddress returns the address to request at creation. A rebuilt load balancer asks for its old one, which is
// optional since it may be taken.
func (b *builder) privateAddress() (address netip.Addr, optional bool) {
	subnet := b.network.home.CIDR
	if wanted := b.spec.Address.LoadBalancerIP; subnet.Contains(wanted) {
		return wanted, false
	}
	if old := model.Find(b.snapshot.Published(), subnet.Contains); old != nil && !b.spec.Balancer.Address.Given {
		return *old, true
	}
	return b.spec.Balancer.Address.V, false
}

func (in *input) keepNote() mark.Keep {
	return observe.Service{Snapshot: in.snapshot, Spec: in.spec}.Keep(in.have.EIPs)
}

// description returns has if its mark and notes are right, and otherwise a new description.
func (in *input) description(has string, keep mark.Keep) string {
	// Once the Service itself asks for the EIP, drop the note that the ConfigMap did.
	eipNote := mark.EIP.In(has)
	if a := in.spec.Address; a.Create.Annotated() || a.EIPID.Given {
		eipNote = ""
	}
	owner, _ := cloud.ParseMark(has)
	if owner == in.snapshot.Owner && mark.KeepIn(has) == keep && mark.Owner.In(has) == "" && mark.EIP.In(has) == eipNote {
		return has
	}
	want := mark.Description(in.snapshot.Owner, keep)
	want = mark.BandwidthV6.AddTo(want, mark.BandwidthV6.In(has))
	want = mark.TagKeys.AddTo(want, mark.TagKeys.In(has))
	return mark.EIP.AddTo(want, eipNote)
}

func (b *builder) withCreationNotes(description string) string {
	if !b.spec.Address.Create.Annotated() && (b.allocatesEIP() || b.have.OwnsEIP(b.eip)) {
		description = mark.EIP.AddTo(description, mark.ByDefault)
	}
	return description
}
