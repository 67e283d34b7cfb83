package kubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func runningStatus(pod *corev1.Pod, i *instance) *corev1.PodStatus {
	status := pod.Status.DeepCopy()
	status.Phase = corev1.PodRunning
	if status.StartTime == nil {
		status.StartTime = ptr.To(metav1.Now())
	}
	status.PodIPs, status.HostIPs = nil, nil
	for _, ip := range texts(i.addresses) {
		status.PodIPs = append(status.PodIPs, corev1.PodIP{IP: ip})
		status.PodIP = status.PodIPs[0].IP
	}
	for _, ip := range texts(i.kubelet.options.hostAddresses()) {
		status.HostIPs = append(status.HostIPs, corev1.HostIP{IP: ip})
		status.HostIP = status.HostIPs[0].IP
	}

	ready := i.server != nil
	setContainers(status, pod, ready, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}})
	for _, done := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized} {
		setCondition(status, done, true, "")
	}
	setCondition(status, corev1.ContainersReady, ready, "ContainersNotReady")
	if ready {
		setCondition(status, corev1.PodReady, gatesOpen(pod), "ReadinessGatesNotReady")
	} else {
		setCondition(status, corev1.PodReady, false, "ContainersNotReady")
	}
	return status
}

func exitedStatus(pod *corev1.Pod) *corev1.PodStatus {
	status := pod.Status.DeepCopy()
	status.Phase = corev1.PodSucceeded
	setContainers(status, pod, false, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}})
	setCondition(status, corev1.ContainersReady, false, "PodCompleted")
	setCondition(status, corev1.PodReady, false, "PodCompleted")
	return status
}

// lostStatus is the status that the control plane gives a pod whose Node has stopped reporting.
func lostStatus(pod *corev1.Pod) *corev1.PodStatus {
	status := pod.Status.DeepCopy()
	if holds(status, corev1.PodReady) {
		setCondition(status, corev1.PodReady, false, "")
	}
	return status
}

func gatesOpen(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return !holds(&pod.Status, gate.ConditionType)
	})
}

func holds(status *corev1.PodStatus, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, value bool, whyNot string) {
	at := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if at < 0 {
		at, status.Conditions = len(status.Conditions), append(status.Conditions, corev1.PodCondition{Type: kind})
	}
	c := &status.Conditions[at]
	if c.Status != conditionStatus(value) {
		c.Status, c.LastTransitionTime = conditionStatus(value), metav1.Now()
	}
	if c.Reason = whyNot; value {
		c.Reason = ""
	}
}

func setContainers(status *corev1.PodStatus, pod *corev1.Pod, ready bool, state corev1.ContainerState) {
	status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: ready, Started: ptr.To(state.Running != nil), State: state,
		})
	}
}
