package firewall

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// This file reads what the nodes' own security groups admit. One reading serves every Service: it takes a listing
// of the interfaces, and one call for each group that a member has.

const (
	// mostUnlisted bounds the interfaces that are read one by one, because a listing that lags does not show them yet.
	mostUnlisted = 8
	// keepAsking is how long an interface that no listing shows is looked for.
	keepAsking = time.Hour
)

// nodeGroups is safe for concurrent use.
type nodeGroups struct {
	client  *api.Client
	cluster string
	latest  *cache.Value[survey]

	mu sync.Mutex
	// asked holds the interfaces that the latest survey lacks, with the time at which each was first needed.
	asked map[string]time.Time
}

// survey is one reading. The zero value knows no interface.
type survey struct {
	// filters is by the id of an interface. Interfaces with the same groups share one.
	filters map[string]*filter
	// joined is the same for interfaces that the reading did not show.
	joined map[string]*filter
	groups map[string]api.RankedGroup
	// refused is set if the key may not read interfaces or groups.
	refused bool
	at      time.Time
}

// filter is what the groups of an interface admit, without the rules that Hawser keeps for this cluster.
type filter struct {
	names []string
	// rules is in the order in which they apply.
	rules []api.RankedRule
}

func newNodeGroups(client *api.Client, cluster string) *nodeGroups {
	n := &nodeGroups{client: client, cluster: cluster, asked: map[string]time.Time{}}
	n.latest = cache.New(n.readOrRefusal)
	return n
}

// peek returns the latest survey, and makes no call.
func (n *nodeGroups) peek() survey {
	s, at, _ := n.latest.Peek()
	s.at = at
	return s
}

// about is peek for the interfaces of some paths. For a Node that has joined since the survey, the groups that its
// server lists stand in, so that it costs no call.
func (n *nodeGroups) about(paths []Path) survey {
	s := n.peek()
	s.joined = map[string]*filter{}
	for _, path := range paths {
		for _, nic := range path.NICs {
			if s.filter(nic) == nil && len(path.Groups[nic]) > 0 {
				s.joined[nic] = n.filterOf(s.groups, path.Groups[nic])
			}
		}
	}
	return s
}

// get returns a survey that began after notBefore and looked for the paths' interfaces. With an error, it returns the latest one.
func (n *nodeGroups) get(ctx context.Context, paths []Path, notBefore time.Time, patience time.Duration) (survey, error) {
	known := n.about(paths)
	n.mu.Lock()
	for _, path := range paths {
		for _, nic := range path.NICs {
			if known.filter(nic) != nil {
				continue
			}
			if n.asked[nic].IsZero() {
				n.asked[nic] = time.Now()
			}
			if !known.refused && n.asked[nic].After(notBefore) {
				notBefore = n.asked[nic]
			}
		}
	}
	n.mu.Unlock()
	_, _, err := n.latest.Within(ctx, notBefore, patience)
	return n.about(paths), err
}

// readOrRefusal counts a refusal as an answer, so that it is not asked for again before the next drift check.
func (n *nodeGroups) readOrRefusal(ctx context.Context) (survey, error) {
	before := n.peek()
	s, err := n.read(ctx, before)
	switch {
	case !cloud.Is(err, cloud.Forbidden, cloud.NotOffered):
		return s, err
	case before.refused:
		return survey{refused: true}, nil
	}
	// A single refusal may be a passing fault, which must not change any Service's condition.
	before.refused = true
	return before, nil
}

func (n *nodeGroups) read(ctx context.Context, before survey) (survey, error) {
	ports, asked, err := n.readPorts(ctx)
	if err != nil {
		return survey{}, err
	}
	s := survey{filters: map[string]*filter{}, groups: map[string]api.RankedGroup{}}
	for _, port := range ports {
		for _, id := range port.GroupIDs {
			_, done := s.groups[id]
			old, inUse := before.groups[id]
			switch {
			case done || !inUse && !asked[port.ID] && !before.hasGroups(port.ID):
			case n.marks(old.Description) && !hasClusterMark(old.Description, n.cluster):
				// The group of a single Service. There may be many, and their rules are Hawser's.
				s.groups[id] = old
			default:
				s.groups[id], err = n.client.RankedGroup(ctx, id)
				if cloud.Ignore(err, cloud.NotFound) != nil {
					return survey{}, err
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
func (n *nodeGroups) readPorts(ctx context.Context) (ports []api.SecuredPort, asked map[string]bool, err error) {
	remote := n.client.SecuredPorts()
	ports, err = remote.All(ctx)
	if err != nil {
		return nil, nil, err
	}
	known, asked := n.peek(), map[string]bool{}
	n.mu.Lock()
	maps.DeleteFunc(n.asked, func(nic string, at time.Time) bool { return known.filters[nic] != nil || time.Since(at) > keepAsking })
	for nic := range n.asked {
		asked[nic] = true
	}
	n.mu.Unlock()

	unlisted := maps.Clone(asked)
	for _, port := range ports {
		delete(unlisted, port.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(unlisted))[:min(len(unlisted), mostUnlisted)] {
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
func (n *nodeGroups) filterOf(groups map[string]api.RankedGroup, ids []string) *filter {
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
			if !n.marks(r.Description) {
				f.rules = append(f.rules, r)
			}
		}
	}
	sortRules(f.rules)
	return f
}

// marks reports whether a description has the mark of this cluster, or of one of its Services.
func (n *nodeGroups) marks(description string) bool {
	owner, _ := cloud.ParseMark(description)
	return (owner.Cluster == n.cluster || hasClusterMark(description, n.cluster)) && !hasLaterMark(description, n.cluster)
}

// filter returns nil for an interface whose groups are unknown.
func (s survey) filter(nic string) *filter { return cmp.Or(s.filters[nic], s.joined[nic]) }

func (s survey) hasGroups(nic string) bool {
	return s.filter(nic) != nil && len(s.filter(nic).names) > 0
}

// access says how an interface's groups treat the packets of an opening.
func (s survey) access(nic string, need opening) access {
	switch f := s.filter(nic); {
	case f == nil:
		return accessUnknown
	case len(f.names) == 0:
		// An interface without groups has port security switched off.
		return accessOpen
	default:
		return accessOf(f.rules, need)
	}
}
