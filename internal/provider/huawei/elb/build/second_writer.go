package build

import (
	"net/netip"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// keepSecondWriters keeps the members that came back after their removal, for as long as one of them serves.
func (b *builder) keepSecondWriters(p *port, pool *state.Pool) {
	var returned []netip.AddrPort
	serving := false
	for _, m := range p.present() {
		why, unwanted := pool.Unwanted[m.At()]
		if unwanted && !why.WrongMachine && b.snapshot.Returned(m.At()) {
			returned = append(returned, m.At())
			serving = serving || b.mayServe(p, m)
		}
	}
	if !serving || !p.resolved {
		return
	}
	for _, at := range returned {
		pool.Unwanted[at] = state.Unwanted{Contested: true}
	}
	b.ReportSecondWriter(p.String(), returned)
}

// mayServe goes by the health check. Without one, a node serves while its server runs, and nothing tells of a pod.
func (in *input) mayServe(p *port, m model.Member) bool {
	if p.pool.Monitor != nil && p.pool.Monitor.Enabled {
		return !m.Failing() || in.snapshot.JustReturned(m.At())
	}
	isPod := !cloud.IsNodePort(m.At().Port())
	return isPod || in.snapshot.ServerRunsAt != nil && in.snapshot.ServerRunsAt(m.At().Addr())
}
