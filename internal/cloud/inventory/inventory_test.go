package inventory

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
)

// project is a cloud whose calls take 50 ms of the test's virtual time.
type project struct {
	mu               sync.Mutex
	listed, unlisted []*cloud.Server
	err              error
	home             cloud.HomeNetwork
	lists, gets      int
	// stall makes each listing take that much longer.
	stall time.Duration
}

func (p *project) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *project) List(context.Context) (listed []*cloud.Server, err error) {
	var stall time.Duration
	p.change(func() { p.lists++; listed, err, stall = slices.Clone(p.listed), p.err, p.stall })
	time.Sleep(50*time.Millisecond + stall)
	return listed, err
}

func (p *project) Get(_ context.Context, id string) (found *cloud.Server, err error) {
	p.change(func() {
		p.gets++
		found, err = &cloud.Server{ID: id, Power: cloud.Gone}, p.err
		for _, s := range slices.Concat(p.listed, p.unlisted) {
			if s.ID == id {
				found = s
			}
		}
	})
	time.Sleep(50 * time.Millisecond)
	return found, err
}

func (*project) ServerID(providerID string) (string, bool) {
	return strings.CutPrefix(providerID, "test://")
}
func (*project) ProviderID(id string) string { return "test://" + id }

func (p *project) HomeNetwork(context.Context, []*cloud.Server) cloud.HomeNetwork { return p.home }

func ips(text string) []netip.Addr { return []netip.Addr{netip.MustParseAddr(text)} }

func server(id, name, network, ip string) *cloud.Server {
	return &cloud.Server{ID: id, Name: name, NICs: []cloud.NIC{{Network: network, Fixed: ips(ip)}}}
}

func numbered(i int) (*cloud.Server, cloud.Node) {
	id := fmt.Sprint("s", i)
	return server(id, id, "home", fmt.Sprintf("10.1.%d.%d", i/250, i%250+1)), cloud.Node{Name: id, ProviderID: "test://" + id}
}

func fleet(size int) (p *project, nodes []cloud.Node) {
	p = &project{home: configured("home")}
	for i := range size {
		s, n := numbered(i)
		p.listed, nodes = append(p.listed, s), append(nodes, n)
	}
	return p, nodes
}

func TestWaveOfNewServersSharesAFewListings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &project{}
		inv := New(p)
		var workers sync.WaitGroup
		for i := range 200 {
			s, node := numbered(i)
			p.change(func() { p.listed = append(p.listed, s) })
			workers.Go(func() {
				got, err := inv.Identify(t.Context(), node)
				assert.NoError(t, err)
				assert.Same(t, s, got)
			})
			// Off the millisecond, so that no server appears at the very instant at which a listing starts.
			time.Sleep(15*time.Millisecond + time.Nanosecond)
		}
		workers.Wait()
		assert.LessOrEqual(t, p.lists, 20)
		assert.Zero(t, p.gets)
	})
}

func TestRefreshOfALargeClusterCostsNoCallPerNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, nodes := fleet(5000)
		inv := New(p)
		for range 2 {
			for _, node := range nodes {
				_, err := inv.Describe(t.Context(), node)
				require.NoError(t, err)
				time.Sleep(800 * time.Microsecond)
			}
			time.Sleep(30 * time.Second)
		}
		assert.Equal(t, 2, p.lists+p.gets)
	})
}

func TestStoppedServerShowsWithinSecondsAtAnySize(t *testing.T) {
	for size, lists := range map[int]int{3: 2, 5000: 1} {
		synctest.Test(t, func(t *testing.T) {
			p, nodes := fleet(size)
			inv := New(p)
			_, err := inv.Describe(t.Context(), nodes[0])
			require.NoError(t, err)
			p.listed[0] = &cloud.Server{ID: "s0", Power: cloud.Stopped}
			time.Sleep(3 * time.Second)
			server, err := inv.State(t.Context(), nodes[0])
			require.NoError(t, err)
			assert.Equal(t, cloud.Stopped, server.Power)
			assert.Equal(t, lists, p.lists)
		})
	}
}

func TestGoneNeedsTheCloudsWordEveryTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, node := numbered(0)
		p := &project{}
		inv := New(p)
		server, err := inv.State(t.Context(), node)
		require.NoError(t, err)
		assert.Equal(t, cloud.Gone, server.Power)

		p.unlisted = []*cloud.Server{s}
		server, err = inv.State(t.Context(), node)
		require.NoError(t, err)
		assert.Equal(t, cloud.Running, server.Power, "neither a cached answer nor absence from the listing counts")

		results, err := inv.Lookup(t.Context(), []cloud.Node{node})
		require.NoError(t, err)
		assert.Same(t, s, results[0].Server)
	})
}

func TestLookup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, nodes := fleet(2)
		nodes[1] = cloud.Node{Name: "other", ProviderID: "k3s://other", InternalIPs: ips("10.1.0.2")}
		inv := New(p)
		lookup := func() []Result {
			results, err := inv.Lookup(t.Context(), nodes)
			require.NoError(t, err)
			return results
		}
		lookup()
		time.Sleep(time.Hour)
		assert.Equal(t, []Result{{Server: p.listed[0]}, {Server: p.listed[1]}}, lookup())
		assert.Equal(t, 1, p.lists, "a listing of any age serves")

		s, node := numbered(2)
		p.listed, nodes = append(p.listed, s), append(nodes, node)
		assert.Same(t, s, lookup()[2].Server)
		assert.Equal(t, 2, p.lists, "a miss lists at once")

		nodes = append(nodes, cloud.Node{Name: "bare-metal"})
		for range 600 {
			require.ErrorIs(t, lookup()[3].Err, ErrNoServer)
			time.Sleep(time.Second)
		}
		assert.Less(t, p.lists, 16, "a lasting miss lists ever more rarely")

		p.err = errors.New("down")
		time.Sleep(maxRelistInterval)
		results := lookup()
		assert.Same(t, s, results[2].Server)
		assert.ErrorIs(t, results[3].Err, p.err)
		_, err := New(p).Lookup(t.Context(), nodes)
		assert.ErrorIs(t, err, p.err)
	})
}

// stalling is a project whose listings hang from the second on, until resume is closed.
type stalling struct {
	*project
	resume chan struct{}
}

func (p stalling) List(ctx context.Context) ([]*cloud.Server, error) {
	if p.lists > 0 {
		<-p.resume
	}
	return p.project.List(ctx)
}

func TestAHungListingForOneNodeHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, nodes := fleet(2)
		resume := make(chan struct{})
		inv := New(stalling{p, resume})
		_, err := inv.Lookup(t.Context(), nodes)
		require.NoError(t, err)
		late, node := numbered(2)
		nodes = append(nodes, node)

		began := time.Now()
		for range 5 {
			results, err := inv.Lookup(t.Context(), nodes)
			require.NoError(t, err)
			require.NotNil(t, results[0].Server)
			require.Error(t, results[2].Err)
		}
		assert.Less(t, time.Since(began), time.Second)

		p.listed = append(p.listed, late)
		close(resume)
		time.Sleep(time.Second)
		results, err := inv.Lookup(t.Context(), nodes)
		require.NoError(t, err)
		assert.Same(t, late, results[2].Server)
	})
}
