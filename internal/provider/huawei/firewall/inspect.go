package firewall

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// Inspector checks whether the members' security groups, of any owner, admit paths. It reads each interface
// and group once, and is not safe for concurrent use.
type Inspector struct {
	client *api.Client
	ports  map[string]api.SecuredPort
	groups map[string]api.RankedGroup
}

// NewInspector makes no call to the cloud.
func NewInspector(client *api.Client) *Inspector {
	return &Inspector{client: client, ports: map[string]api.SecuredPort{}, groups: map[string]api.RankedGroup{}}
}

// CheckName is the name of the Inspector's check.
const CheckName = "security groups"

// Inspect checks the paths. A path fails only if none of its packets can pass.
func (i *Inspector) Inspect(ctx context.Context, paths []Path) cloud.Check {
	var open, shut, groups []string
	for _, path := range paths {
		need, blocked := path.flow(), 0
		for _, nic := range path.NICs {
			names, rules, err := i.rulesOf(ctx, nic)
			if err != nil {
				return cloud.Skipped.Of(CheckName, "reading them takes vpc:ports:get and vpc:securityGroups:get: %s", cloud.Describe(err))
			}
			sortRules(rules)
			if len(names) > 0 && accessOf(rules, need).blocked() {
				blocked++
				groups = append(groups, names...)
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
		return cloud.Failed.Of(CheckName, "block %s", summarize(shut)).FixedBy("%s", remedy(groups))
	case len(open) == 0:
		return cloud.Passed.Of(CheckName, "need no rule")
	}
	return cloud.Passed.Of(CheckName, "admit %s", summarize(open))
}

func summarize(items []string) string { return cloud.Summarize(sets.List(sets.New(items...))) }

func admitIn(groups []string) string {
	return fmt.Sprintf("admit that in one of the members' groups (%s)", summarize(groups))
}

func remedy(groups []string) string {
	return admitIn(groups) + `, or annotate the Service with hawser.io/manage-security-group: "true"`
}

func (o flow) describe() string {
	if o.protocol == ICMP {
		return "ICMP from " + o.from.String()
	}
	return fmt.Sprintf("%s %d from %s", strings.ToUpper(string(o.protocol)), o.port, o.from)
}

func (i *Inspector) rulesOf(ctx context.Context, nic string) (names []string, rules []api.RankedRule, err error) {
	port, err := once(ctx, i.ports, nic, i.client.SecuredPorts().Get)
	if err != nil {
		return nil, nil, err
	}
	for _, id := range port.GroupIDs {
		group, err := once(ctx, i.groups, id, i.client.RankedGroup)
		if err != nil {
			return nil, nil, err
		}
		names, rules = append(names, strconv.Quote(group.Name)), append(rules, group.Rules...)
	}
	return names, rules, nil
}

func once[T any](ctx context.Context, known map[string]T, id string, read func(context.Context, string) (T, error)) (T, error) {
	if value, ok := known[id]; ok {
		return value, nil
	}
	value, err := read(ctx, id)
	if err == nil {
		known[id] = value
	}
	return value, err
}
