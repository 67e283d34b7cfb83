package firewall

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// Inspector checks whether the members' security groups, of any owner, admit paths. It lists the interfaces once, reads each
// group once, and is safe for concurrent use.
type Inspector struct {
	client *api.Client
	// listed is keyed by interface id.
	listed *cache.Value[map[string]api.SecuredPort]
	groups *cache.Keyed[string, api.RankedGroup]
	// filters is keyed by interface id.
	filters *cache.Keyed[string, inspected]
}

// inspected is an interface's filter, which includes the rules that Hawser keeps, and its groups by id.
type inspected struct {
	*filter
	groups map[string]api.RankedGroup
}

// NewInspector makes no call to the cloud.
func NewInspector(client *api.Client) *Inspector {
	i := &Inspector{client: client, groups: cache.NewKeyed(time.Hour, client.RankedGroup)}
	i.listed, i.filters = cache.New(i.listPorts), cache.NewKeyed(time.Hour, i.readFilter)
	return i
}

// CheckName is the name of the Inspector's check.
const CheckName = "security groups"

// Inspect checks the paths of a Service. A path fails only if none of its packets can pass.
func (i *Inspector) Inspect(ctx context.Context, s *spec.Spec, paths []Path) cloud.Check {
	var open, shut, partlyDenied []string
	var why obstacles
	for _, path := range paths {
		need, blocked := path.flow(), 0
		for _, nic := range path.NICs {
			f, err := i.filters.Get(ctx, nic, time.Time{})
			if err != nil {
				return cloud.Skipped.Of(CheckName, "reading them takes vpc:ports:get and vpc:securityGroups:get: %s", cloud.Describe(err))
			}
			a, denials := evaluate(f.rules, need)
			if len(f.names) > 0 && a.blocked() {
				blocked++
				why.add(f.filter, need, f.groups)
				continue
			}
			for _, rule := range denials {
				partlyDenied = append(partlyDenied, describeRule(rule, f.groups))
			}
		}
		if blocked > 0 {
			shut = append(shut, fmt.Sprintf("%s on %d of %d members", need.describe(), blocked, len(path.NICs)))
		} else {
			open = append(open, need.describe())
		}
	}
	switch {
	case len(shut) > 0:
		return cloud.Failed.Of(CheckName, "block %s%s", summarize(shut), why.cause()).FixedBy("%s", why.remedy(byHawser(s)))
	case len(open) == 0:
		return cloud.Passed.Of(CheckName, "need no rule")
	case len(partlyDenied) > 0:
		return cloud.Passed.Of(CheckName, "admit %s, except for the sources of the deny %s", summarize(open), summarize(partlyDenied))
	}
	return cloud.Passed.Of(CheckName, "admit %s", summarize(open))
}

func summarize(items []string) string { return cloud.Summarize(sets.List(sets.New(items...))) }

func (o flow) describe() string {
	if o.protocol == ICMP {
		return "ICMP from " + o.from.String()
	}
	return fmt.Sprintf("%s %d from %s", strings.ToUpper(string(o.protocol)), o.port, o.from)
}

// listPorts never fails, since an interface that it lacks is read by id.
func (i *Inspector) listPorts(ctx context.Context) (map[string]api.SecuredPort, error) {
	ports, _ := i.client.SecuredPorts().All(ctx)
	byID := map[string]api.SecuredPort{}
	for _, port := range ports {
		byID[port.ID] = port
	}
	return byID, nil
}

func (i *Inspector) readFilter(ctx context.Context, nic string) (inspected, error) {
	ports, _, err := i.listed.Get(ctx, time.Time{})
	port, listed := ports[nic]
	if err == nil && !listed {
		port, err = i.client.SecuredPorts().Get(ctx, nic)
	}
	if err != nil {
		return inspected{}, err
	}
	f := inspected{&filter{}, map[string]api.RankedGroup{}}
	for _, id := range port.GroupIDs {
		group, err := i.groups.Get(ctx, id, time.Time{})
		if err != nil {
			return inspected{}, err
		}
		f.names, f.rules, f.groups[id] = append(f.names, strconv.Quote(group.Name)), append(f.rules, group.Rules...), group
	}
	sortRules(f.rules)
	return f, nil
}
