package huawei

import (
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/firewall"
)

// Diagnoser implements [cloud.Diagnoser]. It remembers what it reads, and so serves one run of the doctor.
type Diagnoser struct {
	client    *api.Client
	config    *config.Config
	balancers *Balancers
	inspector *firewall.Inspector
}

// NewDiagnoser makes no call to the cloud.
func NewDiagnoser(client *api.Client, cfg *config.Config, balancers *Balancers) *Diagnoser {
	return &Diagnoser{client: client, config: cfg, balancers: balancers, inspector: firewall.NewInspector(client)}
}

// Path describes what lies between a client and the Service's backends.
func (e *Diagnoser) Path(ctx context.Context, snapshot *cloud.Snapshot) (cloud.Path, error) {
	s := e.balancers.parse(snapshot.Service, snapshot)
	snapshot = e.balancers.coverEnterpriseProject(snapshot, s)
	rules, err := e.balancers.classify(ctx, snapshot, s)
	switch {
	case err != nil:
		return cloud.Path{}, err
	case rules:
		return e.balancers.dnat.Path(ctx, snapshot, s, e.inspector)
	}
	return e.balancers.elb.Path(ctx, snapshot, s, e.inspector)
}
