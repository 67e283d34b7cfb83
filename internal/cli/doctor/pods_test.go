package doctor

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authz "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/fakecluster"
)

func clusterWith(t *testing.T, mayListPods bool, objects ...runtime.Object) *fakecluster.Cluster {
	cluster := fakecluster.New(t, objects...)
	cluster.PrependReactor("create", "selfsubjectaccessreviews", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, &authz.SelfSubjectAccessReview{Status: authz.SubjectAccessReviewStatus{Allowed: mayListPods}}, nil
	})
	return cluster
}

func controllersOf(t *testing.T, o Options) cloud.Check {
	return checkControllers(t.Context(), o, newPodFinder(o))
}

func hawserPod(node string, status corev1.PodStatus) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "hawser-1", UID: "u", Labels: map[string]string{"app.kubernetes.io/name": "hawser"}},
		Spec:       corev1.PodSpec{NodeName: node},
		Status:     status,
	}
}

func nodeWith(name string, address corev1.NodeAddress) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{address}}}
}

func TestDoctorSaysWhyNoPodLeads(t *testing.T) {
	container := func(now, last corev1.ContainerState) corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Image: "example.com/hawser:1", State: now, LastTerminationState: last}}}
	}
	waiting := func(reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	}
	var none corev1.ContainerState
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	crashed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "Starting\nhawser: access-key is missing\n"}}
	killed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}}
	unscheduled := corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Message: "0/2 nodes are available"}}}
	for name, c := range map[string]struct {
		pod         *corev1.Pod
		detail, fix string
	}{
		"cold start":  {hawserPod("new", container(running, none)), "Node new has no address", "--node-ip, or set the chart's apiServer.host"},
		"running":     {hawserPod("old", container(running, crashed)), "does not take the lease", "kubectl -n kube-system logs hawser-1"},
		"unscheduled": {hawserPod("", unscheduled), "not scheduled: 0/2 nodes are available", "nodeSelector"},
		"no image":    {hawserPod("new", container(waiting("ImagePullBackOff", "denied"), none)), "image example.com/hawser:1: denied", "image.pullSecrets"},
		"crash loop":  {hawserPod("new", container(waiting("CrashLoopBackOff", ""), crashed)), "status 1: hawser: access-key is missing", "describe pod hawser-1"},
		"killed":      {hawserPod("new", container(killed, none)), "status 137: OOMKilled", "describe pod hawser-1"},
		"no volume":   {hawserPod("new", container(waiting("ContainerCreating", ""), none)), "not started on new: ContainerCreating", "missing Secret"},
		"no status":   {hawserPod("new", corev1.PodStatus{}), "not started on new", "describe pod hawser-1"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := clusterWith(t, true, c.pod,
				nodeWith("new", corev1.NodeAddress{Type: corev1.NodeHostName, Address: "new"}),
				nodeWith("old", corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: "10.0.0.1"}))
			checks := controllersOf(t, Options{Client: cluster}).Checks
			require.Len(t, checks, 2)
			assert.Equal(t, cloud.Affected, checks[0].Verdict)
			assert.Equal(t, cloud.Failed, checks[1].Verdict)
			assert.Contains(t, checks[1].Detail, c.detail)
			assert.Contains(t, checks[1].Fix, c.fix)
		})
	}
}

func TestAPodThatCannotStartIsReportedWhileAnotherLeads(t *testing.T) {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: mainLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("cp-1_a"), LeaseDurationSeconds: new(int32(600)), RenewTime: new(metav1.NowMicro())},
	}
	for name, c := range map[string]struct {
		state corev1.ContainerState
		warns bool
	}{
		"no image":   {corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}, true},
		"crash loop": {corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}, true},
		"crashed":    {corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}, true},
		"stopped":    {corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}, false},
		"starting":   {corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}, false},
		"standby":    {corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			pod := hawserPod("cp-2", corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{State: c.state}}})
			check := controllersOf(t, Options{Client: clusterWith(t, true, lease, pod)})
			assert.Contains(t, check.Detail, "leads on cp-1")
			if !c.warns {
				assert.Empty(t, check.Checks)
				return
			}
			require.Len(t, check.Checks, 1)
			assert.Equal(t, "pod hawser-1", check.Checks[0].Name)
			assert.Equal(t, cloud.Warned, check.Checks[0].Verdict)
		})
	}
}

func TestTheChecksShareOneListingOfHawsersPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := clusterWith(t, true, hawserPod("new", corev1.PodStatus{}))
		cluster.PrependReactor("create", "subjectaccessreviews", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &authz.SubjectAccessReview{}, nil
		})
		report, err := Diagnose(t.Context(), Options{Client: cluster})
		require.NoError(t, err)
		require.Equal(t, "RBAC", report.Checks[0].Name)
		require.Contains(t, report.Checks[0].Detail, "the service account kube-system/")
		require.Equal(t, "pod hawser-1", report.Checks[1].Checks[1].Name)
		listings := 0
		for _, action := range cluster.Actions() {
			if list, isList := action.(clienttesting.ListAction); isList && list.GetListRestrictions().Labels.String() == ChartSelector {
				listings++
			}
		}
		require.Equal(t, 1, listings)
	})
}

func TestDoctorListsNoPodsWithoutTheRight(t *testing.T) {
	cluster := clusterWith(t, false, hawserPod("new", corev1.PodStatus{}))
	checks := controllersOf(t, Options{Client: cluster}).Checks
	require.Len(t, checks, 1)
	assert.Equal(t, cloud.Failed, checks[0].Verdict)
	assert.Contains(t, checks[0].Fix, "somebody who may list pods")
	for _, action := range cluster.Actions() {
		assert.False(t, action.Matches("list", "pods"))
	}
}
