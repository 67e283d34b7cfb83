package inventory

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	huawei "hawser.io/hawser/internal/provider/huawei/servers"
)

// realIDs parses providerIDs as a provider does, which is much of the cost.
type realIDs struct{ *project }

func (realIDs) ServerID(id string) (string, bool) { return (*huawei.Servers)(nil).ServerID(id) }

func BenchmarkFiveThousandNodes(b *testing.B) {
	for _, kind := range []string{"UUID is id", "UUID is not id", "k3s without a record"} {
		p := &project{home: configured("home")}
		var objects []*corev1.Node
		for i := range 5000 {
			s, _ := numbered(i)
			s.ID = fmt.Sprintf("11111111-0000-4000-8000-%012d", i)
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.Name}, Spec: corev1.NodeSpec{ProviderID: s.ID}}
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: s.NICs[0].Fixed[0].String()}}
			node.Status.NodeInfo.SystemUUID = "2" + s.ID[1:]
			switch kind {
			case "UUID is id":
				node.Status.NodeInfo.SystemUUID = s.ID
			case "UUID is not id":
				node.Annotations = map[string]string{cloud.MatchAnnotation: cloud.Match{ServerID: s.ID, SystemUUID: node.Status.NodeInfo.SystemUUID}.String()}
			default:
				node.Spec.ProviderID = "k3s://" + s.Name
			}
			p.listed, objects = append(p.listed, s), append(objects, node)
		}
		all := func() []cloud.Node {
			nodes := make([]cloud.Node, len(objects))
			for i, node := range objects {
				nodes[i] = cloud.NodeOf(node)
			}
			return nodes
		}
		inv, nodes := New(realIDs{p}), all()
		inv.SetCluster(all)
		results, err := inv.Lookup(context.Background(), nodes)
		require.NoError(b, err)
		require.NoError(b, results[0].Err)
		b.Run(kind+"/Lookup", func(b *testing.B) {
			for b.Loop() {
				_, _ = inv.Lookup(b.Context(), nodes)
			}
		})
		b.Run(kind+"/Known", func(b *testing.B) {
			for b.Loop() {
				inv.Known(nodes[7])
			}
		})
		b.Run(kind+"/evidence", func(b *testing.B) {
			for b.Loop() {
				inv.gatherEvidence(inv.latest.Load(), all())
			}
		})
	}
}
