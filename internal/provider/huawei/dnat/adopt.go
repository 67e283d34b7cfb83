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

// claim takes over the rules that cloud-provider-huaweicloud made for a Service. They name only their
// cluster, so the published address and a node port, which is unique in the cluster, must fit as well.
// Where rules cannot be updated they stay unmarked, and are claimed anew after each start.
func (d *DNAT) claim(snapshot *cloud.Snapshot) {
	service := snapshot.Service
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		for _, rule := range d.project.rules.Find(addressKey(ingress.IP)) {
			if _, marked := ownerOf(rule.Description); marked {
				continue
			}
			var legacy description
			if json.Unmarshal([]byte(rule.Description), &legacy) != nil || legacy != (description{LegacyCluster: d.legacyCluster, Notice: legacyNotice}) {
				continue
			}
			if slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
				return slotOf(port) == slotOfRule(rule) && int(port.NodePort) == rule.InternalPort
			}) {
				d.project.claim(snapshot.Owner.UID, rule.ID)
			}
		}
	}
}

func (p *project) claim(uid, ruleID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.claims[uid], ruleID) {
		p.claims[uid] = append(p.claims[uid], ruleID)
	}
}

// claimed returns the Service's rules that have no mark, and forgets those that have gone or got one.
func (p *project) claimed(uid string) (rules []api.DNATRule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var ids []string
	for _, id := range p.claims[uid] {
		rule, exists := p.rules.One(id)
		if _, marked := ownerOf(rule.Description); exists && !marked {
			rules, ids = append(rules, rule), append(ids, id)
		}
	}
	if p.claims[uid] = ids; len(ids) == 0 {
		delete(p.claims, uid)
	}
	return rules
}
