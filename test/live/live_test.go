package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/servers"
)

func TestLive(t *testing.T) {
	s := connect(t)
	t.Run("a Node's system UUID and address are its server's", s.testNodes)
	t.Run("a missing resource is denied in its own words", s.testNotFound)
	t.Run("a listing soon shows a new object", s.testListingLag)
	namespace := s.deploy(t)
	t.Run("dedicated", func(t *testing.T) { s.testBalancer(t, namespace, "dedicated") })
	t.Run("shared", func(t *testing.T) {
		if s.cloud.Capabilities().NoShared {
			t.Skip("this cloud has no shared load balancers")
		}
		s.testBalancer(t, namespace, "shared")
	})
}

func (s *liveEnv) testNodes(t *testing.T) {
	nodes, err := s.cluster.CoreV1().Nodes().List(s.ctx, metav1.ListOptions{Limit: 5})
	require.NoError(t, err)
	require.NotEmpty(t, nodes.Items)
	machines := servers.New(s.cloud, s.config)
	for _, node := range nodes.Items {
		id, named := machines.ServerID(node.Spec.ProviderID)
		require.True(t, named, "the Node %s has the providerID %q", node.Name, node.Spec.ProviderID)
		server, err := machines.Get(s.ctx, id)
		require.NoError(t, err)
		require.NotEmpty(t, server.NICs)
		assert.Equal(t, id, strings.ToLower(node.Status.NodeInfo.SystemUUID))
		assert.Equal(t, server.Zone, cloud.NodeOf(&node).Zone)
		assert.Contains(t, cloud.NodeOf(&node).InternalIPs, server.NICs[0].Fixed[0])
	}
}

func (s *liveEnv) testNotFound(t *testing.T) {
	id := uuid.NewString()
	_, serverErr := s.cloud.Server(s.ctx, id)
	_, balancerErr := s.cloud.Balancers().Get(s.ctx, id)
	_, eipErr := s.cloud.EIP(s.ctx, id)
	for _, err := range []error{serverErr, balancerErr, eipErr} {
		assert.True(t, cloud.Is(err, cloud.NotFound), "%v", err)
	}
}

func (s *liveEnv) testListingLag(t *testing.T) {
	groups, name := s.cloud.IPGroups(), "hawser-live-"+uuid.NewString()
	// An interrupt must not cut off the reply that names what is to be deleted.
	created, err := groups.Create(context.Background(),
		model.IPGroupFields{Name: name, Entries: []model.IPEntry{{IP: unusedRange}}, EnterpriseProjectID: s.config.EnterpriseProjectID})
	require.NoError(t, err, "if the cloud did not answer, look for the IP group %s and delete it", name)
	t.Cleanup(func() {
		require.NoError(t, groups.Delete(context.Background(), created.ID), "delete the IP group %s", name)
	})
	deadline := time.Now().Add(elb.DefaultTiming.Settle)
	s.await(s.ctx, t, "listed", func() error {
		late := time.Now().After(deadline)
		listed, err := groups.List(s.ctx, nil)
		if !slices.ContainsFunc(listed, func(g model.IPGroup) bool { return g.ID == created.ID }) {
			require.False(t, late && err == nil, "Hawser takes an object that is not listed after %s never to have been made", elb.DefaultTiming.Settle)
			return errors.Join(err, fmt.Errorf("%d others are", len(listed)))
		}
		return nil
	})
}
