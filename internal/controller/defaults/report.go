package defaults

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/setting"
)

type event struct {
	on      corev1.ObjectReference
	reason  cloud.Reason
	message string
}

// events lists the decision's Warnings. They name the ConfigMap even if it does not exist.
func (d decision) events() (events []event) {
	on := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: d.from.Namespace, Name: d.from.Name}
	if d.from.configMap != nil {
		on.UID, on.ResourceVersion = d.from.configMap.UID, d.from.configMap.ResourceVersion
	}
	for _, f := range d.findings {
		reason := cloud.ReasonIgnoredSetting
		if f.Severity == setting.Error {
			reason = cloud.ReasonInvalidDefaults
		}
		events = append(events, event{on, reason, d.describe(f)})
	}
	if d.why != "" && !setting.HasError(d.findings) {
		events = append(events, event{on, cloud.ReasonInvalidDefaults, d.why})
	}
	for _, warning := range d.warnings {
		events = append(events, event{on, cloud.ReasonInvalidDefaults, warning})
	}
	return events
}

// report sends only the Warnings that are new.
func (w *Watcher) report(before, now decision) {
	sent := before.events()
	for _, e := range now.events() {
		if !slices.Contains(sent, e) {
			klog.InfoS("Problem in the ConfigMap of defaults", "configMap", klog.KRef(e.on.Namespace, e.on.Name), "problem", e.message)
			w.recorder.Event(&e.on, corev1.EventTypeWarning, string(e.reason), e.message)
		}
	}
}
