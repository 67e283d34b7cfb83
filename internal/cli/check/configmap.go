package check

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/setting"
)

// effectiveConfigMap returns the ConfigMap that the controller would use, or nil. noNamespace accepts one without a
// namespace, which kubectl apply -n can supply.
func (c *Checker) effectiveConfigMap(noNamespace bool) *corev1.ConfigMap {
	for _, place := range slices.Backward(c.Provider.ConfigMaps) {
		if c.ConfigNamespace != "" && c.ConfigNamespace != place.Namespace {
			continue
		}
		// As with kubectl apply, the last of two versions wins.
		for _, d := range slices.Backward(c.documents) {
			if m := d.configMap; m != nil && m.Name == place.Name && (m.Namespace == place.Namespace || noNamespace && m.Namespace == "") {
				return m
			}
		}
	}
	return nil
}

func (c *Checker) configMap(d document, effective *corev1.ConfigMap) Object {
	m := d.configMap
	defaults, findings := c.Provider.Table.ParseDefaults(m.Data)
	if severity, message := c.checkNamespace(m, effective); message != "" {
		findings = append(findings, setting.Finding{Severity: severity, Key: "metadata.namespace", Value: m.Namespace, Message: message})
	}
	return Object{Kind: "ConfigMap", File: d.file, Namespace: m.Namespace, Name: m.Name, Findings: findings, Settings: defaults.Effective()}
}

func (c *Checker) checkNamespace(m, effective *corev1.ConfigMap) (_ setting.Severity, message string) {
	places := c.Provider.ConfigMaps
	preferred := places[len(places)-1].Namespace
	isRead := slices.Contains(places, types.NamespacedName{Namespace: m.Namespace, Name: m.Name})
	choose := "--config-namespace=" + m.Namespace
	switch {
	case m == effective && (!isRead || m.Namespace == preferred || c.ConfigNamespace != ""):
		return "", ""
	case m == effective:
		return setting.Warning, fmt.Sprintf("this ConfigMap counts only if it was there when Hawser first started, or with %s; "+
			"otherwise no load balancer is created or deleted until you choose", choose)
	case !isRead:
		return setting.Warning, "this ConfigMap has no effect; put it in the namespace " + cmp.Or(c.ConfigNamespace, preferred)
	case effective == nil:
		return setting.Error, fmt.Sprintf("Hawser takes its defaults from the namespace %s, and no load balancer is created or deleted "+
			"while only this ConfigMap exists; move it there, or set %s", c.ConfigNamespace, choose)
	case effective.Namespace == m.Namespace:
		return setting.Warning, "this ConfigMap has no effect, since a later one of the same name replaces it"
	case c.ConfigNamespace == "":
		return setting.Warning, fmt.Sprintf("this ConfigMap has no effect, since %s/%s counts, unless this one was there when Hawser first started; "+
			"delete one of the two, or set --config-namespace", effective.Namespace, effective.Name)
	}
	return setting.Warning, fmt.Sprintf("this ConfigMap has no effect, since %s/%s counts; delete it, or choose it with %s",
		effective.Namespace, effective.Name, choose)
}
