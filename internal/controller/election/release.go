package election

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloudapi/transport"
)

const releaseTimeout = 2 * time.Second

// Release frees a lease if identity holds it, so that the next holder need not wait. It works after ctx has ended.
func Release(ctx context.Context, leases coordinationclient.LeaseInterface, name, identity string) {
	ctx, cancel := context.WithTimeout(transport.Unfenced(context.WithoutCancel(ctx)), releaseTimeout)
	defer cancel()
	// The update carries the version that was read, so it cannot free a lease that another has just taken.
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		if err != nil || Holder(lease) != identity {
			return err
		}
		lease.Spec.HolderIdentity = new("")
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		klog.FromContext(ctx).Info("The lease is left to lapse", "lease", name, "err", err)
	}
}
