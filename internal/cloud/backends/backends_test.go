package backends

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"hawser.io/hawser/internal/cloud"
)

var web = corev1.ServicePort{Name: "web", Port: 80, NodePort: 30080}

func endpoint(pod, node string, state cloud.EndpointState) cloud.Endpoint {
	return cloud.Endpoint{Address: netip.AddrFrom4([4]byte{172, 16, 0, pod[0]}), Pod: pod, Node: node, State: state, Ports: map[string]int32{"web": 8080}}
}

func describe(s Selection) (texts []string) {
	for _, b := range s.Backends {
		name := b.Pod
		if b.Node != nil {
			name = b.Node.Name
		}
		texts = append(texts, fmt.Sprintf("%s:%d pods=%d leaving=%t gated=%t", name, b.Port, b.Pods, b.Leaving, b.Gated))
	}
	return texts
}

func TestModes(t *testing.T) {
	s := &cloud.Snapshot{
		Nodes: cloud.NewNodeSet([]cloud.Node{{Name: "a", Ready: true}, {Name: "b"}, {Name: "c", Ready: true},
			{Name: "x", Ready: true, Excluded: cloud.ExcludedByLabel}}),
		Endpoints: []cloud.Endpoint{
			endpoint("p", "a", cloud.EndpointReady), endpoint("q", "a", cloud.EndpointReady), endpoint("r", "b", cloud.EndpointLeaving),
			endpoint("s", "c", cloud.EndpointGated), endpoint("t", "c", cloud.EndpointDown), endpoint("u", "x", cloud.EndpointReady),
		},
	}
	const plain = " leaving=false gated=false"
	for name, c := range map[string]struct {
		request Request
		want    []string
	}{
		"all nodes, NotReady ones too": {Request{Mode: AllNodes, Probed: true},
			[]string{"a:30080 pods=2" + plain, "b:30080 pods=0" + plain, "c:30080 pods=0" + plain}},
		"without probes only Ready": {Request{Mode: AllNodes}, []string{"a:30080 pods=2" + plain, "c:30080 pods=0" + plain}},
		"pod hosts":                 {Request{Mode: PodHosts, Probed: true}, []string{"a:30080 pods=2" + plain, "b:30080 pods=0 leaving=true gated=false"}},
		"host ports":                {Request{Mode: HostPorts}, []string{"a:8080 pods=2" + plain}},
		"pods": {Request{Mode: Pods}, []string{
			"p:8080 pods=1" + plain, "q:8080 pods=1" + plain, "r:8080 pods=1 leaving=true gated=false",
			"s:8080 pods=1 leaving=false gated=true", "u:8080 pods=1" + plain,
		}},
	} {
		c.request.Port = web
		selection := Select(s, c.request)
		require.Equal(t, c.want, describe(selection), name)
		require.Empty(t, selection.WhyEmpty, name)
	}
}

func TestNotReadyNodesStayWhenNoneIsReady(t *testing.T) {
	require.Len(t, Select(&cloud.Snapshot{Nodes: cloud.NewNodeSet([]cloud.Node{{Name: "a"}, {Name: "b"}})}, Request{Port: web}).Backends, 2)
}

func TestAnEmptySelectionCountsNodesByReason(t *testing.T) {
	s := &cloud.Snapshot{Nodes: cloud.NewNodeSet([]cloud.Node{
		{Name: "a", Excluded: cloud.ExcludedByLabel}, {Name: "b", Excluded: cloud.ExcludedByLabel}, {Name: "c", Excluded: cloud.ExcludedDeleting},
	})}
	require.Equal(t, "no node is eligible: 1 of 3 are being deleted, 2 of 3 carry the label node.kubernetes.io/exclude-from-external-load-balancers; "+
		"add a node, or run: kubectl label node NAME node.kubernetes.io/exclude-from-external-load-balancers-", Select(s, Request{Port: web}).WhyEmpty)
	require.Contains(t, Select(s, Request{Mode: PodHosts, Port: web}).WhyEmpty, "no ready endpoints")
	s.Endpoints = []cloud.Endpoint{endpoint("p", "a", cloud.EndpointReady)}
	require.Contains(t, Select(s, Request{Mode: PodHosts, Port: web}).WhyEmpty, "1 of 1 carry the label")
}

func names(s Selection) (names []string) {
	for _, b := range s.Backends {
		names = append(names, b.Node.Name)
	}
	return names
}

func TestASubsetIsBalancedAndStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		perZone, zones := rapid.IntRange(1, 12).Draw(t, "perZone"), rapid.IntRange(1, 4).Draw(t, "zones")
		limit := rapid.IntRange(1, perZone*zones).Draw(t, "limit")
		s := &cloud.Snapshot{Owner: cloud.Owner{UID: rapid.StringMatching(`[a-f0-9]{36}`).Draw(t, "uid")}}
		var nodes []cloud.Node
		grow := func(n int) {
			for range n {
				nodes = append(nodes, cloud.Node{Name: fmt.Sprintf("node-%03d", len(nodes)), Zone: fmt.Sprint(len(nodes) % zones), Ready: true})
			}
			s.Nodes = cloud.NewNodeSet(nodes)
		}
		grow(perZone * zones)
		first := Select(s, Request{Port: web, Probed: true, Limit: limit})
		require.Len(t, first.Backends, limit)
		counts := make([]int, zones)
		for _, b := range first.Backends {
			counts[b.Node.Zone[0]-'0']++
		}
		require.LessOrEqual(t, slices.Max(counts)-slices.Min(counts), 1)

		before := names(first)
		grow(rapid.IntRange(1, 20).Draw(t, "more"))
		require.Len(t, slices.Compact(slices.Clone(before)), limit, "no node is taken twice")
		var current []*cloud.Node
		for _, name := range before {
			current = append(current, s.Nodes.Named(name))
		}
		require.Equal(t, before, names(Select(s, Request{Port: web, Probed: true, Limit: limit, Current: current})), "new nodes move nobody")
	})
}

func TestALargeZoneMakesUpForASmallOne(t *testing.T) {
	nodes := []cloud.Node{{Name: "alone", Zone: "small", Ready: true}}
	for i := range 20 {
		nodes = append(nodes, cloud.Node{Name: fmt.Sprint("node-", i), Zone: "large", Ready: true})
	}
	picked := names(Select(&cloud.Snapshot{Nodes: cloud.NewNodeSet(nodes)}, Request{Port: web, Probed: true, Limit: 10}))
	require.Len(t, picked, 10)
	require.Contains(t, picked, "alone")
}

func TestServicesSpreadOverDifferentNodes(t *testing.T) {
	s := &cloud.Snapshot{Nodes: cluster(100)}
	used := map[string]bool{}
	for i := range 30 {
		s.Owner.UID = fmt.Sprintf("%08x-5d0f-4f0a-9d55-2f6f5f3b8a11", i*7919)
		for _, name := range names(Select(s, Request{Port: web, Probed: true, Limit: 10})) {
			used[name] = true
		}
	}
	require.Greater(t, len(used), 80)
}

func cluster(size int) cloud.NodeSet {
	nodes := make([]cloud.Node, size)
	for i := range nodes {
		nodes[i] = cloud.Node{Name: fmt.Sprintf("node-%04d", i), Zone: fmt.Sprint(i % 3), Ready: true}
	}
	return cloud.NewNodeSet(nodes)
}

func TestASubsetPrefersReadyNodesAndKeepsOthersOnlyWhileProbed(t *testing.T) {
	s := &cloud.Snapshot{Nodes: cloud.NewNodeSet([]cloud.Node{
		{Name: "a"}, {Name: "b"}, {Name: "c", Ready: true}, {Name: "d", Ready: true}, {Name: "e", Ready: true},
		{Name: "x", Ready: true, Excluded: cloud.ExcludedByLabel},
	})}
	require.Equal(t, []string{"c", "d", "e"}, names(Select(s, Request{Port: web, Probed: true, Limit: 3})))
	r := Request{Port: web, Probed: true, Limit: 2, Current: []*cloud.Node{s.Nodes.Named("a"), s.Nodes.Named("x"), s.Nodes.Named("d"), s.Nodes.Named("d")}}
	require.Equal(t, []string{"a", "d"}, names(Select(s, r)))
	r.Probed, r.Unusable = false, func(n *cloud.Node) bool { return n.Name == "c" }
	require.Equal(t, []string{"d", "e"}, names(Select(s, r)))
}

func BenchmarkSubset(b *testing.B) {
	for _, size := range []int{500, 5000} {
		s := &cloud.Snapshot{Nodes: cluster(size)}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				Select(s, Request{Port: web, Probed: true, Limit: 100})
			}
		})
	}
}
