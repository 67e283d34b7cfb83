package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/election"
	"hawser.io/hawser/internal/controller/handover"
)

const mainLease = "cloud-controller-manager"

// checkControllers tells from leases which cloud controllers run. Only a leading Hawser holds the second lease with its prefix.
func checkControllers(ctx context.Context, o Options, finder *podFinder) cloud.Check {
	const name = "controllers"
	faults, err := checkPreviousController(ctx, o)
	var detail string
	if err == nil && tally(faults, cloud.Failed) == 0 {
		var leaderFaults []cloud.Check
		detail, leaderFaults, err = checkLeader(ctx, o, finder)
		faults = append(faults, leaderFaults...)
	}
	if err != nil {
		return cloud.Skipped.Of(name, "%v", err)
	}
	if detail != "" {
		faults = append(faults, checkStandbys(ctx, o, finder)...)
	}
	for _, distribution := range []string{"k3s", "rke2"} {
		if holder, _ := rivalOn(ctx, o.Client, metav1.NamespaceSystem, distribution+"-"+mainLease); holder != "" {
			faults = append(faults, cloud.Failed.Of("rival", "the cloud controller built into %s runs on %s", distribution, hostOf(holder)).
				FixedBy("it runs until /etc/rancher/%s/config.yaml on every server has both disable-cloud-controller: true and servicelb under disable; "+
					"add what is missing, and restart them", distribution))
		}
	}
	// A single k3s server holds no lease.
	if pods, _ := finder.find(ctx, "svccontroller.k3s.cattle.io/svcname"); len(pods) > 0 {
		faults = append(faults, cloud.Warned.Of("rival", "ServiceLB serves LoadBalancer Services too, with the pod %s", pods[0].Name).
			FixedBy("add servicelb to disable in the config.yaml of every server"))
	}
	return group(name, detail, faults)
}

// checkPreviousController looks for a holder of the second lease that is no Hawser.
func checkPreviousController(ctx context.Context, o Options) (faults []cloud.Check, _ error) {
	if !o.Traits.SecondLease {
		return nil, nil
	}
	awaited := handover.Namespaces(configNamespace(ctx, o))
	for _, namespace := range handover.Namespaces("") {
		holder, err := rivalOn(ctx, o.Client, namespace, handover.LeaseName)
		held := fmt.Sprintf("on %s holds the lease %s/%s", hostOf(holder), namespace, handover.LeaseName)
		waitsFor := slices.Contains(awaited, namespace)
		switch {
		case apierrors.IsForbidden(err) && namespace == handover.OldNamespace && waitsFor:
			faults = append(faults, cloud.Skipped.Of("rival", "%v", err))
		case err != nil && waitsFor:
			return nil, err
		case holder == "":
		case !waitsFor:
			faults = append(faults, cloud.Warned.Of("rival", "a process %s, which Hawser ignores", held).
				FixedBy("if it is the previous controller, stop its pods, since both write to the cloud"))
		default:
			fix := "stop its pods, or give them Hawser's image"
			if namespace == handover.OldNamespace {
				fix += "; if it is something else, set --config-namespace=" + handover.Namespace
			}
			faults = append(faults, cloud.Failed.Of("rival", "the previous controller %s, and a Hawser that starts waits for it", held).
				FixedBy("%s", fix))
		}
	}
	return faults, nil
}

// configNamespace returns --config-namespace, from the doctor's flag or else the controller's record.
func configNamespace(ctx context.Context, o Options) string {
	if o.Defaults.Namespace != "" {
		return o.Defaults.Namespace
	}
	record, err := defaults.ReadRecord(ctx, o.Client, o.Defaults.Lease)
	if err != nil || !record.ByFlag {
		return ""
	}
	return record.Namespace
}

// rivalOn returns a lease's holder. It is empty if the lease is missing, has lapsed, or is Hawser's.
func rivalOn(ctx context.Context, client kubernetes.Interface, namespace, name string) (string, error) {
	const skew, renewal = time.Minute, 3 * time.Second
	leases := client.CoordinationV1().Leases(namespace)
	lease, err := leases.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	holder := election.Holder(lease)
	if holder == "" || strings.HasPrefix(holder, handover.HolderPrefix) {
		return "", nil
	}
	if lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) <= election.Duration(lease)+skew {
		return holder, nil
	}
	// The lease looks expired, but the clocks may differ. It is held if it is still being renewed.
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
