package huawei

import (
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// coverEnterpriseProject demands listings that include the Service's enterprise project.
// Older ones would make its load balancer seem gone.
func (b *Balancers) coverEnterpriseProject(snapshot *cloud.Snapshot, s *spec.Spec) *cloud.Snapshot {
	since := b.client.UseEnterpriseProject(s.Balancer.EnterpriseProject.V)
	if !since.After(snapshot.NotBefore) {
		return snapshot
	}
	covered := *snapshot
	covered.NotBefore = since
	return &covered
}
