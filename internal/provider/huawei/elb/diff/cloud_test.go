package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

var (
	owner    = cloud.Owner{Cluster: "prod", UID: "0b0e5d6c-0000-4000-8000-000000000001", Namespace: "shop", Name: "web"}
	subnet   = &model.Subnet{Name: "nodes", VPCID: "vpc", IPv4SubnetID: "subnet-v4", NetworkID: "network"}
	noLimits = state.Limits{Free: -1}
)

// fakeCloud applies changes to an observed state, as the cloud would if it accepted them all.
type fakeCloud struct {
	state.Observed
	t      *testing.T
	lastID int
	// created has the id that each step of the present plan has created.
	created map[cloud.StepID]string
	secrets map[string]string
}

// converged returns a cloud that has the desired state, with every member healthy.
func converged(t *testing.T, want *state.Desired) *fakeCloud {
	c := &fakeCloud{t: t}
	c.apply(c.diff(want))
	c.passHealthChecks()
	return c
}

func (c *fakeCloud) diff(want *state.Desired) []Change {
	return Diff(&c.Observed, want, noLimits, &state.Draft{})
}

func (c *fakeCloud) passHealthChecks() {
	for _, pool := range c.Pools {
		for i := range pool.Members {
			pool.Members[i].Health = "ONLINE"
		}
	}
}

func (c *fakeCloud) newID(kind string) string {
	c.lastID++
	return fmt.Sprint(kind, "-", c.lastID)
}

// patch lays a request over an object by their JSON fields. A field that is null goes back to its zero value.
func patch[T, F any](t *testing.T, object T, request F) (patched T) {
	var fields map[string]json.RawMessage
	convert(t, object, &fields)
	convert(t, request, &fields)
	convert(t, fields, &patched)
	return patched
}

func convert[From, To any](t *testing.T, from From, to *To) {
	data, err := json.Marshal(from)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, to))
}

func (c *fakeCloud) apply(changes []Change) {
	c.created, c.secrets = map[cloud.StepID]string{}, map[string]string{}
	for _, change := range changes {
		c.applyOne(change)
	}
}

func (c *fakeCloud) applyOne(change Change) {
	c.created[change.ID] = cmp.Or(c.writeBalancer(change.Write), c.writeListener(change.Write), c.writePool(change.Write))
	c.UsedBy = map[string][]model.Listener{}
	for _, l := range c.Listeners() {
		for _, id := range append([]string{l.Access.GroupID, l.CertificateID}, l.SNI...) {
			c.UsedBy[id] = append(c.UsedBy[id], l)
		}
	}
}

func (c *fakeCloud) idOf(ref Ref) string {
	id := cmp.Or(ref.ID, c.created[ref.Step])
	require.NotEmpty(c.t, id, "%v refers to nothing", ref)
	return id
}

func (c *fakeCloud) writeBalancer(write Write) (id string) {
	lb := c.Balancer()
	switch w := write.(type) {
	case CreateEIP:
		c.EIPs = append(c.EIPs, model.EIP{ID: c.newID("eip"), Address: "198.18.0.1"})
	case CreateBalancer:
		created := model.Balancer{ID: c.newID("lb"), Dedicated: w.Want.Dedicated, Address: "10.0.0.100"}
		c.Balancers = []state.ObservedBalancer{{Balancer: patch(c.t, created, w.Fields), Owned: true}}
		if w.EIP != nil {
			c.Balancer().EIP = cmp.Or(w.EIP.Existing, model.Find(c.EIPs, func(model.EIP) bool { return true }))
		}
	case UpdateBalancer:
		lb.Balancer = patch(c.t, lb.Balancer, w.Fields)
	case TagBalancer:
		lb.Tags = append(lb.Tags, w.Tags...)
	case BindEIP:
		lb.EIP = cmp.Or(w.EIP, model.Find(c.EIPs, func(model.EIP) bool { return true }))
	case CreateIPGroup:
		id = c.newID("group")
		c.IPGroups = append(c.IPGroups, patch(c.t, model.IPGroup{ID: id}, w.IPGroupFields))
	case *UpdateIPGroup:
		model.ByID(c.IPGroups, w.ID).Entries = w.Entries
	case CreateCertificate:
		c.secrets[w.Secret] = c.newID("certificate")
		c.Certificates = append(c.Certificates, patch(c.t, model.Certificate{ID: c.secrets[w.Secret]}, w.Fields))
	case DeleteCertificate:
		require.Empty(c.t, c.UsedBy[w.ID], "the certificate is in use")
		c.Certificates = without(c.Certificates, w.ID)
	}
	return id
}

func (c *fakeCloud) resolve(want state.Listener) model.Listener {
	if want.UsesIPGroup {
		want.Access.GroupID = c.IPGroup("").ID
	}
	return want.TLS.Resolve(c.secrets).On(want.Listener)
}

func (c *fakeCloud) writeListener(write Write) (id string) {
	switch w := write.(type) {
	case CreateListener:
		taken := model.Find(c.Listeners(), func(l model.Listener) bool { return l.Occupies(w.Want.Speaks(), w.Want.Port) })
		require.Nil(c.t, taken, "the port is taken")
		fields, _ := NewListenerFields(c.resolve(w.Want))
		created := patch(c.t, state.DefaultListener(w.Want.Speaks()), fields)
		created.ID = c.newID("listener")
		c.Balancer().OwnListeners = append(c.Listeners(), created)
		return created.ID
	case UpdateListener:
		fields, _ := ListenerFields(w.Has, c.resolve(w.Want))
		*model.ByID(c.Listeners(), w.Has.ID) = patch(c.t, w.Has, fields)
	case LinkPool:
		model.ByID(c.Listeners(), c.idOf(w.Listener)).PoolID = c.idOf(w.Pool)
	case DeleteListener:
		c.Balancer().OwnListeners = without(c.Listeners(), w.Listener.ID)
		c.Pools = without(c.Pools, w.Listener.PoolID)
	}
	return ""
}

func (c *fakeCloud) writePool(write Write) (id string) {
	switch w := write.(type) {
	case CreatePool:
		id = c.newID("pool")
		created := model.Pool{ID: id, Balancers: []model.Ref{{ID: c.Balancer().ID}}}
		c.Pools = append(c.Pools, state.ObservedPool{Pool: patch(c.t, created, w.Fields)})
		if w.Listener != (Ref{}) {
			model.ByID(c.Listeners(), c.idOf(w.Listener)).PoolID = id
		}
	case UpdatePool:
		pool := model.ByID(c.Pools, w.ID)
		pool.Pool = patch(c.t, pool.Pool, w.Fields)
	case CreateMonitor:
		model.ByID(c.Pools, c.idOf(w.Pool)).Monitor = new(patch(c.t, model.Monitor{ID: c.newID("monitor"), Enabled: true}, w.Fields))
	case UpdateMonitor:
		pool := model.Find(c.Pools, func(p state.ObservedPool) bool { return p.Monitor != nil && p.Monitor.ID == w.ID })
		pool.Monitor = new(patch(c.t, *pool.Monitor, w.Fields))
	case DeleteMonitor:
		model.ByID(c.Pools, w.Pool.ID).Monitor = nil
	case AddMembers:
		pool := model.ByID(c.Pools, c.idOf(w.Pool))
		for _, m := range w.Members {
			pool.Members = append(slices.Clip(pool.Members), model.Member{
				ID: c.newID("member"), Name: mark.MemberName(w.PoolName, m.Backend),
				Address: m.At.Addr().String(), Port: int(m.At.Port()), Weight: m.Weight, Health: "INITIAL",
			})
		}
	case SetWeights:
		for _, m := range w.Members {
			model.ByID(model.ByID(c.Pools, w.PoolID).Members, m.ID).Weight = m.Weight
		}
	case RemoveMembers:
		pool := model.ByID(c.Pools, w.Pool.ID)
		pool.Members = without(pool.Members, model.IDs(w.Members)...)
	}
	return id
}

func without[T model.Object](objects []T, ids ...string) []T {
	return slices.DeleteFunc(slices.Clone(objects), func(o T) bool { return slices.Contains(ids, o.Key()) })
}
