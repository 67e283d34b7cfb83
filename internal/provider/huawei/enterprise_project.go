package huawei

import (
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// coverEnterpriseProject makes sure that a plan rests on listings which include the Service's enterprise project.
// On any other, its load balancer would seem to be gone.
func (b *Balancers) coverEnterpriseProject(snapshot *cloud.Snapshot, s *spec.Spec) *cloud.Snapshot {
	since := b.client.UseEnterpriseProject(s.Balancer.EnterpriseProject.V)
	if !since.After(snapshot.NotBefore) {
		return snapshot
	}
	covered := *snapshot
	covered.NotBefore = since
	return &covered
}
