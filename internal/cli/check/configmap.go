package check

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/setting"
)

// configMapInForce returns the ConfigMap that the controller would take its defaults from, or nil.
func (c *Checker) configMapInForce() *corev1.ConfigMap {
	for _, anywhere := range []bool{false, true} {
		for _, place := range slices.Backward(c.Provider.ConfigMaps) {
			if c.ConfigNamespace != "" && c.ConfigNamespace != place.Namespace {
				continue
			}
			// As with kubectl apply, the last of two versions wins, and a missing namespace is given later.
			for _, d := range slices.Backward(c.documents) {
				if m := d.configMap; m != nil && m.Name == place.Name && (m.Namespace == place.Namespace || anywhere && m.Namespace == "") {
					return m
				}
			}
		}
	}
	return nil
}

func (c *Checker) configMap(d document, inForce *corev1.ConfigMap) Object {
	m := d.configMap
	defaults, findings := c.Provider.Table.ParseDefaults(m.Data)
	if severity, message := c.judgePlace(m, inForce); message != "" {
		findings = append(findings, setting.Finding{Severity: severity, Key: "metadata.namespace", Value: m.Namespace, Message: message})
	}
	return Object{Kind: "ConfigMap", File: d.file, Namespace: m.Namespace, Name: m.Name, Findings: findings, Settings: defaults.Effective()}
}

// judgePlace returns no message for a ConfigMap that is sure to count.
func (c *Checker) judgePlace(m, inForce *corev1.ConfigMap) (_ setting.Severity, message string) {
	places := c.Provider.ConfigMaps
	usual := places[len(places)-1].Namespace
	isPlace := slices.Contains(places, types.NamespacedName{Namespace: m.Namespace, Name: m.Name})
	choose := "--config-namespace=" + m.Namespace
	switch {
	case m == inForce && (!isPlace || m.Namespace == usual || c.ConfigNamespace != ""):
		return "", ""
	case m == inForce:
		return setting.Warning, fmt.Sprintf("this ConfigMap counts only if it was there when Hawser first started, or with %s; "+
			"otherwise no load balancer is created or deleted until you choose", choose)
	case !isPlace:
		return setting.Warning, "this ConfigMap has no effect; put it in the namespace " + cmp.Or(c.ConfigNamespace, usual)
	case inForce == nil:
		return setting.Error, fmt.Sprintf("Hawser takes its defaults from the namespace %s, and no load balancer is created or deleted "+
			"while only this ConfigMap exists; move it there, or set %s", c.ConfigNamespace, choose)
	case inForce.Namespace == m.Namespace:
		return setting.Warning, "this ConfigMap has no effect, since a later one of the same name replaces it"
	case c.ConfigNamespace == "":
		return setting.Warning, fmt.Sprintf("this ConfigMap has no effect, since %s/%s counts, unless this one was there when Hawser first started; "+
			"delete one of the two, or set --config-namespace", inForce.Namespace, inForce.Name)
	}
	return setting.Warning, fmt.Sprintf("this ConfigMap has no effect, since %s/%s counts; delete it, or choose it with %s", inForce.Namespace, inForce.Name, choose)
}
