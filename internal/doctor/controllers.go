package doctor

import (
	"cmp"
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/handover"
)

const mainLease = "cloud-controller-manager"

// checkControllers reads leases. Only a leading Hawser holds the second one under its own prefix.
func checkControllers(ctx context.Context, client kubernetes.Interface) cloud.Check {
	const name = "controllers"
	leader, leaderErr := holderOf(ctx, client, mainLease)
	writer, writerErr := holderOf(ctx, client, handover.LeaseName)
	if err := cmp.Or(leaderErr, writerErr); err != nil {
		return cloud.Skipped.Of(name, "%v", err)
	}
	var detail string
	var faults []cloud.Check
	switch identity, ours := strings.CutPrefix(writer, handover.HolderPrefix); {
	case ours:
		detail = "Hawser leads on " + hostOf(identity)
	case writer != "":
		faults = append(faults, cloud.Failed.Of("rival", "cloud-provider-huaweicloud on %s holds the lease %s, and Hawser waits for it", hostOf(writer), handover.LeaseName).
			FixedBy("stop its pods, or give them Hawser's image"))
	case leader != "":
		faults = append(faults, cloud.Failed.Of("leader", "a process on %s holds the lease %s, but no Hawser serves Services", hostOf(leader), mainLease).
			FixedBy("remove that cloud controller; if it is Hawser, read its log and check --controllers"))
	default:
		faults = append(faults, cloud.Failed.Of("leader", "no cloud controller is running").FixedBy("install Hawser, or find out from its pods' events and logs why they do not run"))
	}
	for _, distribution := range []string{"k3s", "rke2"} {
		if holder, _ := holderOf(ctx, client, distribution+"-"+mainLease); holder != "" {
			faults = append(faults, cloud.Failed.Of("rival", "the cloud controller built into %s runs on %s", distribution, hostOf(holder)).
				FixedBy("set disable-cloud-controller: true in /etc/rancher/%s/config.yaml on every server, and restart them", distribution))
		}
	}
	return group(name, detail, faults)
}

// holderOf is empty if the lease is missing or has lapsed.
func holderOf(ctx context.Context, client kubernetes.Interface, name string) (string, error) {
	// The holder's clock wrote the time, and this machine's judges it.
	const skew = time.Minute
	lease, err := client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	if lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > duration+skew {
		return "", nil
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}

// hostOf drops the random part of an identity.
func hostOf(identity string) string {
	host, _, _ := strings.Cut(identity, "_")
	return host
}
