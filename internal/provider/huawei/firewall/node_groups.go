package firewall

import (
	"cmp"
	"context"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
)

const (
	// maxUnlisted limits the interfaces that are read by id because a lagging listing lacks them.
	maxUnlisted = 8
	// keepAsking is how long to look for an unlisted interface.
	keepAsking = time.Hour
)

// nodeGroupCache caches what the nodes' own security groups admit, for all Services.
// A read lists the interfaces and gets each member's groups. It is safe for concurrent use.
type nodeGroupCache struct {
	client  *api.Client
	cluster string
	latest  *cache.Value[nodeGroups]

	mu sync.Mutex
	// asked holds the interfaces that the latest reading lacks, and when each was first needed.
	asked map[string]time.Time
}

// nodeGroups is the result of one read.
type nodeGroups struct {
	// filters is keyed by interface id. Interfaces with the same groups share a filter.
	filters map[string]*filter
	// joined holds the filters of interfaces that appeared after the read.
	joined map[string]*filter
	// evaluated remembers results for one plan, whose interfaces mostly share a filter.
	evaluated map[evaluation]access
	groups    map[string]api.RankedGroup
	// refused is set if the credentials may not read interfaces or groups.
	refused bool
	at      time.Time
}

type evaluation struct {
	filter *filter
	flow   flow
}

// filter is what the groups of an interface admit. A plan's lacks the rules that Hawser keeps for this cluster.
type filter struct {
	names []string
	// rules is sorted by precedence.
	rules []api.RankedRule
}

func newNodeGroupCache(client *api.Client, cluster string) *nodeGroupCache {
	n := &nodeGroupCache{client: client, cluster: cluster, asked: map[string]time.Time{}}
	n.latest = cache.New(n.readOrRefusal)
	return n
}

func (n *nodeGroupCache) peek() nodeGroups {
	s, at, _ := n.latest.Peek()
	s.at = at
	return s
}

// cached returns the latest reading without a call. For a Node that has joined since, it uses the groups that its server lists.
func (n *nodeGroupCache) cached(paths []Path) nodeGroups {
	s := n.peek()
	s.joined, s.evaluated = map[string]*filter{}, map[evaluation]access{}
	for _, path := range paths {
		for _, nic := range path.NICs {
			if s.filter(nic) == nil && len(path.Groups[nic]) > 0 {
				s.joined[nic] = n.filterOf(s.groups, path.Groups[nic])
			}
		}
	}
	return s
}

// get returns a reading that began after notBefore and looked for the paths' interfaces. With an error, it returns the latest one.
func (n *nodeGroupCache) get(ctx context.Context, paths []Path, notBefore time.Time, timeout time.Duration) (nodeGroups, error) {
	known := n.cached(paths)
	n.mu.Lock()
	for _, path := range paths {
		for _, nic := range path.NICs {
			if known.filter(nic) != nil {
				continue
			}
			if n.asked[nic].IsZero() {
				n.asked[nic] = time.Now()
			}
			if !known.refused {
				notBefore = cache.Latest(notBefore, n.asked[nic])
			}
		}
	}
	n.mu.Unlock()
	_, _, err := n.latest.Within(ctx, notBefore, timeout)
	return n.cached(paths), err
}

// readOrRefusal caches a refusal too, so that it is not retried before the next drift check.
func (n *nodeGroupCache) readOrRefusal(ctx context.Context) (nodeGroups, error) {
	before := n.peek()
	s, err := n.read(ctx, before)
	switch {
	case !cloud.Is(err, cloud.Forbidden, cloud.NotOffered):
		return s, err
	case before.refused:
		return nodeGroups{refused: true}, nil
	}
	// A single refusal may be transient, so keep the last reading.
	before.refused = true
	return before, nil
}

func (n *nodeGroupCache) read(ctx context.Context, before nodeGroups) (nodeGroups, error) {
	ports, asked, err := n.readPorts(ctx)
	if err != nil {
		return nodeGroups{}, err
	}
	s := nodeGroups{filters: map[string]*filter{}, groups: map[string]api.RankedGroup{}}
	for _, port := range ports {
		for _, id := range port.GroupIDs {
			_, done := s.groups[id]
			old, inUse := before.groups[id]
			switch {
			case done || !inUse && !asked.Has(port.ID) && !before.hasGroups(port.ID):
			case n.marks(old.Description) && !hasClusterMark(old.Description, n.cluster):
				// Do not reread the groups of single Services. There may be many, and their rules are Hawser's.
				s.groups[id] = old
			default:
				s.groups[id], err = n.client.RankedGroup(ctx, id)
				if cloud.Ignore(err, cloud.NotFound) != nil {
					return nodeGroups{}, err
				}
			}
		}
	}
	shared := map[string]*filter{}
	for _, port := range ports {
		key := strings.Join(port.GroupIDs, " ")
		if shared[key] == nil {
			shared[key] = n.filterOf(s.groups, port.GroupIDs)
		}
		if shared[key] != nil {
			s.filters[port.ID] = shared[key]
		}
	}
	return s, nil
}

// readPorts returns the project's interfaces, and the ids of those that Services have asked about.
func (n *nodeGroupCache) readPorts(ctx context.Context) (ports []api.SecuredPort, asked sets.Set[string], err error) {
	remote := n.client.SecuredPorts()
	ports, err = remote.All(ctx)
	if err != nil {
		return nil, nil, err
	}
	known := n.peek()
	n.mu.Lock()
	maps.DeleteFunc(n.asked, func(nic string, at time.Time) bool { return known.filters[nic] != nil || time.Since(at) > keepAsking })
	asked = sets.KeySet(n.asked)
	n.mu.Unlock()

	unlisted := sets.List(asked.Clone().Delete(portIDs(ports)...))
	for _, id := range unlisted[:min(len(unlisted), maxUnlisted)] {
		port, err := remote.Get(ctx, id)
		if cloud.Ignore(err, cloud.NotFound) != nil {
			return nil, nil, err
		}
		// An interface that is gone has no group to block anything.
		ports = append(ports, api.SecuredPort{ID: id, GroupIDs: port.GroupIDs})
	}
	return ports, asked, nil
}

// filterOf returns nil unless all of the groups were read.
func (n *nodeGroupCache) filterOf(groups map[string]api.RankedGroup, ids []string) *filter {
	f := &filter{}
	for _, id := range ids {
		group, read := groups[id]
		if !read {
			return nil
		}
		if !n.marks(group.Description) || len(ids) == 1 {
			f.names = append(f.names, strconv.Quote(group.Name))
		}
		for _, r := range group.Rules {
			// The rules of another cluster id do not count either, such as this cluster's former one. They go when a person cleans up after it.
			if !n.marks(r.Description) && ownerOfGroup(r.Description).Cluster == "" {
				f.rules = append(f.rules, r)
			}
		}
	}
	sortRules(f.rules)
	return f
}

// marks reports whether a description has the mark of this cluster, or of one of its Services.
func (n *nodeGroupCache) marks(description string) bool {
	owner, _ := cloud.ParseMark(description)
	return (owner.Cluster == n.cluster || hasClusterMark(description, n.cluster)) && !hasLaterMark(description, n.cluster)
}

func (s nodeGroups) filter(nic string) *filter { return cmp.Or(s.filters[nic], s.joined[nic]) }

func (s nodeGroups) hasGroups(nic string) bool {
	return s.filter(nic) != nil && len(s.filter(nic).names) > 0
}

func (s nodeGroups) access(nic string, need flow) access {
	switch f := s.filter(nic); {
	case f == nil:
		return accessUnknown
	case len(f.names) == 0:
		// An interface without groups has port security switched off.
		return accessOpen
	default:
		result, done := s.evaluated[evaluation{f, need}]
		if !done {
			result = accessOf(f.rules, need)
			s.evaluated[evaluation{f, need}] = result
		}
		return result
	}
}
