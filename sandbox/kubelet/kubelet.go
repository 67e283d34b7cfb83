package kubelet

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"
	"k8s.io/klog/v2"
)

// Kubelet is one machine and its kubelet.
type Kubelet struct {
	fleet   *Fleet
	options Options

	// reporting orders the writes to the Node and its lease.
	reporting sync.Mutex
	nodeUID   types.UID
	ready     corev1.ConditionStatus

	// stopServices is nil while the machine is off. The fleet's lock guards it.
	stopServices func()
}

// Add starts a kubelet and returns once its Node is registered. It takes the
// place of a stopped kubelet of the same name.
func (f *Fleet) Add(ctx context.Context, options Options) (*Kubelet, error) {
	k := &Kubelet{fleet: f, options: options}
	if err := k.Start(ctx); err != nil {
		return nil, err
	}
	return k, nil
}

// Name returns the Node's name.
func (k *Kubelet) Name() string { return k.options.Name }

// Start powers the machine on. It registers the Node again if that was
// deleted, which a running kubelet never does.
func (k *Kubelet) Start(ctx context.Context) error {
	k.reporting.Lock()
	defer k.reporting.Unlock()
	if err := k.powerOn(); err != nil {
		return err
	}
	if err := k.register(ctx); err != nil {
		k.powerOff()
		return fmt.Errorf("register Node %q: %w", k.Name(), err)
	}
	return nil
}

// Stop powers the machine off: its pods and node ports stop answering. The
// Node and its pods lose readiness at once, not after the grace period.
func (k *Kubelet) Stop(ctx context.Context) error {
	k.reporting.Lock()
	defer k.reporting.Unlock()
	if !k.powerOff() {
		return nil
	}
	if err := k.report(ctx, corev1.ConditionUnknown); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// SetReady changes only the Node's Ready condition. The machine keeps serving.
func (k *Kubelet) SetReady(ctx context.Context, ready bool) error {
	k.reporting.Lock()
	defer k.reporting.Unlock()
	if !k.isOn() {
		return fmt.Errorf("the kubelet of Node %q is stopped: start it first", k.Name())
	}
	return k.report(ctx, conditionStatus(ready))
}

func (k *Kubelet) isOn() bool {
	k.fleet.mu.Lock()
	defer k.fleet.mu.Unlock()
	return k.stopServices != nil
}

func (k *Kubelet) powerOn() error {
	f := k.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	if other := f.kubelets[k.Name()]; other != nil && other.stopServices != nil {
		return fmt.Errorf("a kubelet for Node %q is running: stop it first, or choose another name", k.Name())
	}
	f.kubelets[k.Name()] = k
	k.stopServices = f.config.PowerOn(k.Name(), k.options.machineAddresses())
	f.resync(k.Name())
	return nil
}

func (k *Kubelet) powerOff() (wasOn bool) {
	f := k.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	if k.stopServices == nil {
		return false
	}
	k.stopServices()
	k.stopServices = nil
	for key, i := range f.running {
		if i.kubelet == k {
			f.remove(key)
		}
	}
	f.resync(k.Name())
	return true
}

func (k *Kubelet) register(ctx context.Context) error {
	config := k.fleet.config
	own := k.options.node(config.Version)
	node, err := config.Client.CoreV1().Nodes().Create(ctx, own, metav1.CreateOptions{FieldManager: "kubelet"})
	switch {
	case err == nil:
		k.nodeUID, k.ready = node.UID, corev1.ConditionTrue
	case apierrors.IsAlreadyExists(err):
		err = k.takeOver(ctx, own)
	}
	if err != nil {
		return err
	}
	return k.renewLease(ctx)
}

// takeOver reports this machine on a Node that exists. As with a real kubelet, its providerID, taints and addresses stay.
func (k *Kubelet) takeOver(ctx context.Context, own *corev1.Node) error {
	const key = cloudproviderapi.AnnotationAlphaProvidedIPAddr
	nodeIP := "null"
	if value, given := own.Annotations[key]; given {
		nodeIP = strconv.Quote(value)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}},"status":{"nodeInfo":{"systemUUID":%q}}}`, key, nodeIP, k.options.SystemUUID)
	if _, err := k.fleet.config.Client.CoreV1().Nodes().PatchStatus(ctx, k.Name(), patch); err != nil {
		return err
	}
	return k.report(ctx, corev1.ConditionTrue)
}

// report sets the Ready condition and leaves the rest of the status, above
// all the addresses, to the cloud controller.
func (k *Kubelet) report(ctx context.Context, ready corev1.ConditionStatus) error {
	nodes := k.fleet.config.Client.CoreV1().Nodes()
	node, err := nodes.Get(ctx, k.Name(), metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read Node %q: %w", k.Name(), err)
	}
	k.nodeUID, k.ready = node.UID, ready
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status == ready {
			return nil
		}
	}
	condition, err := json.Marshal(readyCondition(ready))
	if err != nil {
		return err
	}
	if _, err := nodes.PatchStatus(ctx, k.Name(), fmt.Appendf(nil, `{"status":{"conditions":[%s]}}`, condition)); err != nil {
		return fmt.Errorf("report the status of Node %q: %w", k.Name(), err)
	}
	return nil
}

func (k *Kubelet) renewLease(ctx context.Context) error {
	config := k.fleet.config
	lease := coordinationapply.Lease(k.Name(), corev1.NamespaceNodeLease).
		WithOwnerReferences(metaapply.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(k.Name()).WithUID(k.nodeUID)).
		WithSpec(coordinationapply.LeaseSpec().WithHolderIdentity(k.Name()).
			WithLeaseDurationSeconds(int32(config.LeaseDuration.Seconds())).WithRenewTime(metav1.NowMicro()))
	_, err := config.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	return err
}

// heartbeat also repairs the Ready condition, which the control plane sets to
// Unknown if this process was suspended for longer than the lease.
func (k *Kubelet) heartbeat(ctx context.Context) {
	k.reporting.Lock()
	defer k.reporting.Unlock()
	if !k.isOn() {
		return
	}
	err := k.report(ctx, k.ready)
	if err == nil {
		err = k.renewLease(ctx)
	}
	if err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
		klog.ErrorS(err, "The simulated kubelet missed a heartbeat", "node", k.Name())
	}
}

func conditionStatus(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}
