package kubelet

import (
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/sandbox/workload"
)

// instance is one run of a pod. The fleet's lock guards it.
type instance struct {
	uid       types.UID
	kubelet   *Kubelet
	addresses []netip.Addr
	// pooled is false for a pod on the host's network.
	pooled   bool
	listenAt time.Time
	// server is nil until the start-up delay has passed.
	server *workload.Server
	// stopping cuts the pod's termination short. It is nil until that begins.
	stopping context.CancelFunc
	grace    time.Duration
	exited   bool
}

// outcome is the status update or deletion to send to the API server for a pod.
type outcome struct {
	status *corev1.PodStatus
	remove bool
}

func (f *Fleet) syncPod(ctx context.Context, key string) error {
	// An informer's store returns no errors.
	object, _, _ := f.pods.GetByKey(key)
	pod, _ := object.(*corev1.Pod)
	result, err := f.advance(ctx, key, pod)
	if err != nil || pod == nil {
		return err
	}
	pods := f.config.Client.CoreV1().Pods(pod.Namespace)
	if result.status != nil && !equality.Semantic.DeepEqual(*result.status, pod.Status) {
		updated := pod.DeepCopy()
		updated.Status = *result.status
		if _, err := pods.UpdateStatus(ctx, updated, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	if !result.remove {
		return nil
	}
	return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: ptr.To[int64](0), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

// advance starts, terminates or kills the simulated pod to match the Pod object, which is nil if it is gone.
func (f *Fleet) advance(ctx context.Context, key string, pod *corev1.Pod) (outcome, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := f.running[key]; i != nil && (pod == nil || pod.UID != i.uid || finished(pod)) {
		f.remove(key)
	}
	if pod == nil || f.kubelets[pod.Spec.NodeName] == nil {
		return outcome{}, nil
	}
	k, i, deleted := f.kubelets[pod.Spec.NodeName], f.running[key], pod.DeletionTimestamp != nil
	switch {
	case k.stopServices == nil:
		return outcome{status: lostStatus(pod)}, nil
	case finished(pod):
		return outcome{remove: deleted && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0}, nil
	case deleted && (i == nil || i.server == nil || i.exited):
		return outcome{status: exitedStatus(pod), remove: true}, nil
	case deleted:
		f.terminate(ctx, key, pod, i)
		return outcome{status: runningStatus(pod, i)}, nil
	}
	i, err := f.start(key, pod, k)
	if err != nil {
		return outcome{}, err
	}
	return outcome{status: runningStatus(pod, i)}, nil
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (f *Fleet) start(key string, pod *corev1.Pod, k *Kubelet) (i *instance, err error) {
	if i = f.running[key]; i == nil {
		i = &instance{uid: pod.UID, kubelet: k, pooled: !pod.Spec.HostNetwork, listenAt: time.Now().Add(time.Duration(f.startDelay.Load()))}
		switch {
		case !i.pooled:
			i.addresses = k.options.hostAddresses()
		case len(k.options.PodRanges) > 0:
			i.addresses, err = f.addresses.take(k.options.PodRanges)
		default:
			i.addresses, err = f.addresses.take(f.config.PodRanges)
		}
		if err != nil {
			return nil, err
		}
		f.running[key] = i
	}
	if wait := time.Until(i.listenAt); wait > 0 {
		f.queue.AddAfter(key, wait)
	} else if i.server == nil {
		i.server, err = workload.Start(f.config.Network, workload.Config{
			Pod: pod.Name, Node: k.Name(), TCP: i.sockets(pod, corev1.ProtocolTCP), UDP: i.sockets(pod, corev1.ProtocolUDP),
		})
	}
	return i, err
}

func (i *instance) sockets(pod *corev1.Pod, protocol corev1.Protocol) []netip.AddrPort {
	addresses := i.addresses
	if !i.pooled {
		addresses = i.kubelet.options.machineAddresses()
	}
	var sockets []netip.AddrPort
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			for _, addr := range addresses {
				socket := netip.AddrPortFrom(addr, uint16(port.ContainerPort))
				if port.Protocol == protocol && !slices.Contains(sockets, socket) {
					sockets = append(sockets, socket)
				}
			}
		}
	}
	return sockets
}

// terminate keeps the pod serving through its preStop sleep, then lets it
// finish its open requests, and kills it when the grace period is over.
func (f *Fleet) terminate(ctx context.Context, key string, pod *corev1.Pod, i *instance) {
	// A second deletion may have shortened the grace period.
	grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
	if i.stopping != nil {
		if grace < i.grace {
			i.grace = grace
			time.AfterFunc(grace, i.stopping)
		}
		return
	}
	i.grace = grace
	ctx, i.stopping = context.WithTimeout(ctx, grace)
	go func() {
		select {
		case <-time.After(preStopSleep(pod)):
		case <-ctx.Done():
		}
		i.server.Shutdown(ctx)
		f.mu.Lock()
		defer f.mu.Unlock()
		i.exited = true
		f.queue.Add(key)
	}()
}

func preStopSleep(pod *corev1.Pod) time.Duration {
	var seconds int64
	for _, c := range pod.Spec.Containers {
		if c.Lifecycle != nil && c.Lifecycle.PreStop != nil && c.Lifecycle.PreStop.Sleep != nil {
			seconds = max(seconds, c.Lifecycle.PreStop.Sleep.Seconds)
		}
	}
	return time.Duration(seconds) * time.Second
}

// remove kills a pod and frees its addresses. The fleet's lock must be held.
func (f *Fleet) remove(key string) {
	i := f.running[key]
	delete(f.running, key)
	if i.stopping != nil {
		i.stopping()
	}
	if i.server != nil {
		i.server.Kill()
	}
	if i.pooled {
		f.addresses.release(i.addresses)
	}
}
