package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/handover"
	"hawser.io/hawser/test/fakecluster"
)

func heldLease(namespace, name, holder string) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(60)), RenewTime: new(metav1.NowMicro())},
	}
}

func TestDoctorWrongLease(t *testing.T) {
	for name, c := range map[string]struct {
		flag, record string
		want         cloud.Verdict
	}{
		"Hawser waits for it":                 {want: cloud.Failed},
		"the flag has Hawser ignore it":       {flag: handover.Namespace, want: cloud.Warned},
		"the controller's flag is on record":  {record: `{"namespace":"kube-system","byFlag":true}`, want: cloud.Warned},
		"the record alone does not ignore it": {record: `{"namespace":"kube-system"}`, want: cloud.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			second := heldLease(handover.Namespace, handover.LeaseName, handover.HolderPrefix+"new_1")
			second.Annotations = map[string]string{"hawser.io/defaults": c.record}
			check := controllersOf(t, Options{
				Client: fakecluster.New(t, heldLease(handover.Namespace, mainLease, "new_2"), second,
					heldLease(handover.OldNamespace, handover.LeaseName, "old_3")),
				Traits:   cloud.Traits{SecondLease: true},
				Defaults: defaults.Source{Namespace: c.flag, Lease: types.NamespacedName{Namespace: handover.Namespace, Name: handover.LeaseName}},
			})
			require.Len(t, check.Checks, 1)
			require.Equal(t, c.want, check.Checks[0].Verdict)
			require.Contains(t, check.Checks[0].Detail, "on old holds the lease huawei-cloud-provider/endpoint-slice-listener")
			require.Equal(t, c.want == cloud.Warned, check.Detail == "Hawser leads on new", check.Detail)
		})
	}
}
