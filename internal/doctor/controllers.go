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
func checkControllers(ctx context.Context, client kubernetes.Interface, traits cloud.Traits) cloud.Check {
	const name = "controllers"
	leader, leaderErr := holderOf(ctx, client, mainLease)
	var writer string
	var writerErr error
	if traits.SecondLease {
		writer, writerErr = holderOf(ctx, client, handover.LeaseName)
	}
	if err := cmp.Or(leaderErr, writerErr); err != nil {
		return cloud.Skipped.Of(name, "%v", err)
	}
	var detail string
	var faults []cloud.Check
	switch identity, ours := strings.CutPrefix(writer, handover.HolderPrefix); {
	case ours:
		detail = "Hawser leads on " + hostOf(identity)
	case writer != "":
		faults = append(faults, cloud.Failed.Of("rival", "the previous controller on %s holds the lease %s, and Hawser waits for it", hostOf(writer), handover.LeaseName).
			FixedBy("stop its pods, or give them Hawser's image"))
	case leader != "" && !traits.SecondLease:
		// Under the old manifests, nothing tells the two controllers apart but the condition of each Service.
		detail = "a cloud controller leads on " + hostOf(leader)
	case leader != "":
		faults = append(faults, cloud.Failed.Of("leader", "a process on %s holds the lease %s, but no Hawser serves Services", hostOf(leader), mainLease).
			FixedBy("remove that cloud controller; if it is Hawser, read its log and check --controllers"))
	default:
		faults = append(faults, cloud.Failed.Of("leader", "no cloud controller is running").FixedBy("install Hawser, or find out from its pods' events and logs why they do not run"))
	}
	for _, distribution := range []string{"k3s", "rke2"} {
		if holder, _ := holderOf(ctx, client, distribution+"-"+mainLease); holder != "" {
			faults = append(faults, cloud.Failed.Of("rival", "the cloud controller built into %s runs on %s", distribution, hostOf(holder)).
				FixedBy("set disable-cloud-controller: true, and disable servicelb, in /etc/rancher/%s/config.yaml on every server, and restart them", distribution))
		}
	}
	// A single k3s server holds no lease.
	pods, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: "svccontroller.k3s.cattle.io/svcname"})
	if err == nil && len(pods.Items) > 0 {
		faults = append(faults, cloud.Doubtful.Of("rival", "ServiceLB serves LoadBalancer Services too, with the pod %s", pods.Items[0].Name).
			FixedBy("add servicelb to disable in the config.yaml of every server"))
	}
	return group(name, detail, faults)
}

// holderOf is empty if the lease is missing or has lapsed.
func holderOf(ctx context.Context, client kubernetes.Interface, name string) (string, error) {
	const skew, renewal = time.Minute, 3 * time.Second
	leases := client.CoordinationV1().Leases(metav1.NamespaceSystem)
	lease, err := leases.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	holder, duration := ptr.Deref(lease.Spec.HolderIdentity, ""), time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second
	if holder == "" || lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) <= duration+skew {
		return holder, nil
	}
	// The holder's clock wrote the time, and this machine's has judged it. A lease that changes is alive whatever they say.
	select {
	case <-time.After(renewal):
	case <-ctx.Done():
	}
	later, err := leases.Get(ctx, name, metav1.GetOptions{})
	if err != nil || later.ResourceVersion == lease.ResourceVersion {
		return "", err
	}
	return holder, nil
}

// hostOf drops the random part of an identity.
func hostOf(identity string) string {
	host, _, _ := strings.Cut(identity, "_")
	return host
}
