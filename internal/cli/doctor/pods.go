package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authz "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
)

// ChartSelector selects the chart's Deployment and its pods.
const ChartSelector = "app.kubernetes.io/name=hawser"

// imageReasons are the kubelet's reasons for a container whose image it cannot get.
var imageReasons = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}

// podFinder lists pods for all checks. It is safe for concurrent use.
type podFinder struct {
	client kubernetes.Interface
	// mayList is asked first, to leave no refusal in the audit log.
	mayList     *cache.Value[bool]
	controllers *cache.Value[podList]
}

type podList struct {
	pods    []corev1.Pod
	visible bool
}

func newPodFinder(o Options) *podFinder {
	f := &podFinder{client: o.Client}
	f.mayList = cache.New(func(ctx context.Context) (bool, error) {
		return reviewer{client: o.Client}.allowed(ctx, &authz.ResourceAttributes{Verb: "list", Resource: "pods"})
	})
	f.controllers = cache.New(func(ctx context.Context) (podList, error) {
		pods, visible := f.find(ctx, ChartSelector, o.Traits.PodSelector)
		return podList{pods, visible}, nil
	})
	return f
}

// ofController returns Hawser's pods. It lists them again only if a check has had to wait for a leader meanwhile.
func (f *podFinder) ofController(ctx context.Context) (pods []corev1.Pod, visible bool) {
	const maxAge = 2 * time.Second
	list, _, _ := f.controllers.Get(ctx, time.Now().Add(-maxAge))
	return list.pods, list.visible
}

// find returns the pods of the first selector that matches any.
func (f *podFinder) find(ctx context.Context, selectors ...string) (pods []corev1.Pod, visible bool) {
	if may, _, _ := f.mayList.Get(ctx, time.Time{}); !may {
		return nil, false
	}
	for _, selector := range selectors {
		if selector == "" {
			continue
		}
		list, err := f.client.CoreV1().Pods(corev1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, false
		}
		if len(list.Items) > 0 {
			return list.Items, true
		}
	}
	return nil, true
}

// explainNoLeader finds the cause in the pods' status, which can be read even while kubectl logs and exec do not work.
func explainNoLeader(ctx context.Context, o Options, finder *podFinder) []cloud.Check {
	none := cloud.Failed.Of("leader", "no cloud controller is running")
	pods, visible := finder.ofController(ctx)
	switch {
	case !visible:
		return []cloud.Check{none.FixedBy("install Hawser, or run this as somebody who may list pods, to see why its pods do not run")}
	case len(pods) == 0:
		return []cloud.Check{none.FixedBy("install Hawser; if you have, see why it has no pod in: kubectl -n kube-system get events")}
	}
	checks := []cloud.Check{cloud.Affected.Of("leader", "nobody holds the lease %s", mainLease)}
	for _, pod := range pods {
		detail, fix := explainPod(ctx, o.Client, &pod)
		checks = append(checks, cloud.Failed.Of("pod "+pod.Name, "%s", detail).FixedBy("%s", fix))
	}
	return checks
}

// checkStandbys warns of pods that cannot start while another leads, as in a stalled rollout.
// A pod that is only Pending is left out, since every drain and rollout has one.
func checkStandbys(ctx context.Context, o Options, finder *podFinder) (checks []cloud.Check) {
	pods, _ := finder.ofController(ctx)
	for _, pod := range pods {
		container := worstContainer(&pod)
		waiting, exit := container.State.Waiting, container.State.Terminated
		stuck := waiting != nil && (waiting.Reason == "CrashLoopBackOff" || slices.Contains(imageReasons, waiting.Reason))
		crashed := exit != nil && exit.ExitCode != 0 && pod.Status.Phase == corev1.PodRunning
		if pod.DeletionTimestamp == nil && (stuck || crashed) {
			detail, fix := explainPod(ctx, o.Client, &pod)
			checks = append(checks, cloud.Warned.Of("pod "+pod.Name, "%s", detail).FixedBy("%s", fix))
		}
	}
	return checks
}

func explainPod(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (detail, fix string) {
	describe := fmt.Sprintf("kubectl -n %s describe pod %s", pod.Namespace, pod.Name)
	if pod.Spec.NodeName == "" {
		return withCause("it is not scheduled", schedulerMessage(pod)), "change the chart's nodeSelector, affinity or extraTolerations, or add a Node that fits"
	}
	container := worstContainer(pod)
	waiting := cmp.Or(container.State.Waiting, &corev1.ContainerStateWaiting{})
	exit := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
	switch {
	case container.State.Running != nil:
		return explainRunningPod(ctx, client, pod)
	case slices.Contains(imageReasons, waiting.Reason):
		return withCause("its Node cannot get the image "+container.Image, waiting.Message),
			"check the chart's image.repository, image.tag and image.pullSecrets, and that the Node can reach the registry"
	case exit != nil:
		return withCause(fmt.Sprint("it has exited with status ", exit.ExitCode), cmp.Or(lastLine(exit.Message), exit.Reason)),
			"correct that; there is more in: " + describe
	}
	return withCause("it has not started on "+pod.Spec.NodeName, cmp.Or(waiting.Message, waiting.Reason, pod.Status.Message)),
		"look for a missing Secret or volume in the events of: " + describe
}

func explainRunningPod(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (detail, fix string) {
	node, err := client.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
	if err == nil && !slices.ContainsFunc(node.Status.Addresses, isIP) {
		return fmt.Sprintf("it runs, but its Node %s has no address, so it is probably waiting for the API server: "+
				"the cluster IP needs kube-proxy, which waits for that address", node.Name),
			fmt.Sprintf("if that lasts over a minute, give the kubelet --node-ip, or set the chart's apiServer.host; "+
				"the log is on that Node, in /var/log/pods/%s_%s_%s", pod.Namespace, pod.Name, pod.UID)
	}
	return "it runs on " + pod.Spec.NodeName + ", but does not take the lease",
		fmt.Sprintf("if it is waiting for the API server, set the chart's apiServer.host; see: kubectl -n %s logs %s", pod.Namespace, pod.Name)
}

func isIP(address corev1.NodeAddress) bool {
	return address.Type == corev1.NodeInternalIP || address.Type == corev1.NodeExternalIP
}

// worstContainer prefers a container that does not run. It returns the zero value before the kubelet has reported.
func worstContainer(pod *corev1.Pod) (worst corev1.ContainerStatus) {
	for _, container := range pod.Status.ContainerStatuses {
		worst = container
		if container.State.Running == nil {
			break
		}
	}
	return worst
}

func schedulerMessage(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition.Message
		}
	}
	return ""
}

// lastLine returns the error that ends a termination message. The lines before it are the end of the log.
func lastLine(message string) string {
	message = strings.TrimSpace(message)
	return message[strings.LastIndex(message, "\n")+1:]
}

func withCause(detail, cause string) string {
	if cause == "" {
		return detail
	}
	return detail + ": " + cause
}
