package status

import (
	"slices"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// withSecondCluster runs a test with another cluster in the same project, which has servers and a controller of its own.
func (f *fixture) withSecondCluster(id string, nodes []string, test func(second *fixture)) {
	own := len(f.Nodes)
	for _, name := range nodes {
		f.addServer(name)
	}
	cluster := *f.Cluster
	cluster.ClusterID, cluster.Nodes = id, slices.Clone(f.Nodes[own:])
	f.Nodes = f.Nodes[:own]
	second := &fixture{Cluster: &cluster, traits: f.traits, source: f.source, holds: f.holds, public: f.public}
	second.run(f.t, func() { test(second) })
}

// answerOnAllNodes is [fixture.answer] for the whole cluster.
func (f *fixture) answerOnAllNodes() {
	for _, node := range f.Nodes {
		f.answer(node.Name)
	}
}

// insert stores a copy of a Service as it is, as the restore of an etcd snapshot does.
func (f *fixture) insert(s *corev1.Service) {
	s = s.DeepCopy()
	s.ResourceVersion = ""
	_, err := f.client.CoreV1().Services(s.Namespace).Create(f.t.Context(), s, metav1.CreateOptions{})
	require.NoError(f.t, err)
}

// fromBackup returns the Service as a backup tool restores it.
func fromBackup(s *corev1.Service, withStatus bool) *corev1.Service {
	s = s.DeepCopy()
	s.UID, s.Finalizers = types.UID(uuid.NewString()), nil
	if !withStatus {
		s.Status = corev1.ServiceStatus{}
	}
	return s
}
