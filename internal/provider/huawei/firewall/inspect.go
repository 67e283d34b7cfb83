package firewall

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/spec"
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

// Inspect checks the paths of a Service. A path fails only if none of its packets can pass.
func (i *Inspector) Inspect(ctx context.Context, s *spec.Spec, paths []Path) cloud.Check {
	var open, shut, partlyDenied []string
	var why obstacles
	for _, path := range paths {
		need, blocked := path.flow(), 0
		for _, nic := range path.NICs {
			f, err := i.filterOf(ctx, nic)
			if err != nil {
				return cloud.Skipped.Of(CheckName, "reading them takes vpc:ports:get and vpc:securityGroups:get: %s", cloud.Describe(err))
			}
			a, denials := evaluate(f.rules, need)
			if len(f.names) > 0 && a.blocked() {
				blocked++
				why.add(f, need, i.groups)
				continue
			}
			for _, rule := range denials {
				partlyDenied = append(partlyDenied, describeRule(rule, i.groups))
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

// filterOf includes the rules that Hawser keeps.
func (i *Inspector) filterOf(ctx context.Context, nic string) (*filter, error) {
	port, err := once(ctx, i.ports, nic, i.client.SecuredPorts().Get)
	if err != nil {
		return nil, err
	}
	f := &filter{}
	for _, id := range port.GroupIDs {
		group, err := once(ctx, i.groups, id, i.client.RankedGroup)
		if err != nil {
			return nil, err
		}
		f.names, f.rules = append(f.names, strconv.Quote(group.Name)), append(f.rules, group.Rules...)
	}
	sortRules(f.rules)
	return f, nil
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
