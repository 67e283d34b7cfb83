package dnat

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
)

func addressKey(address string) mirror.Key { return mirror.Key("address/" + address) }

// adopt takes over the rules that cloud-provider-huaweicloud made for a Service. They name only their cluster, so the published
// address and a node port, which is unique in the cluster, must match too. A cloud that cannot update rules leaves them
// unmarked, and they are adopted again after each restart.
func (d *DNAT) adopt(snapshot *cloud.Snapshot) {
	service := snapshot.Service
	ours := description{LegacyCluster: d.legacyCluster, Notice: legacyNotice}
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		for _, rule := range d.project.rules.Find(addressKey(ingress.IP)) {
			servesPort := slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
				return portOf(port) == portOfRule(rule) && int(port.NodePort) == rule.InternalPort
			})
			var legacy description
			if servesPort && !isMarked(rule) && json.Unmarshal([]byte(rule.Description), &legacy) == nil && legacy == ours {
				d.project.adopt(snapshot.Owner.UID, rule.ID)
			}
		}
	}
}

func (p *project) adopt(uid, ruleID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.adopted[uid], ruleID) {
		p.adopted[uid] = append(p.adopted[uid], ruleID)
	}
}

// adoptedRules returns the Service's unmarked rules, and forgets those that were deleted or marked since.
func (p *project) adoptedRules(uid string) (rules []api.DNATRule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var ids []string
	for _, id := range p.adopted[uid] {
		rule, exists := p.rules.One(id)
		if exists && !isMarked(rule) {
			rules, ids = append(rules, rule), append(ids, id)
		}
	}
	setOrDelete(p.adopted, uid, ids)
	return rules
}
