package huawei

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/credentials"
)

// patience bounds one trial call with its retries.
const patience = 15 * time.Second

// trial is a right with the outcome of using it.
type trial struct {
	api.Right
	err error
}

func (e *Diagnoser) try(ctx context.Context, right api.Right) trial {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return trial{right, e.client.Try(ctx, right)}
}

// tryFirst makes one call alone, since a few refusals in a row lock the key.
func (e *Diagnoser) tryFirst(ctx context.Context) trial {
	right := e.client.Rights()[0]
	first := e.try(ctx, right)
	if mayBeRight(first.err) && e.client.ClockError() > 0 {
		// The refusal has told the cloud's time.
		return e.try(ctx, right)
	}
	return first
}

// mayBeRight reports a refusal that does not blame the key itself, so that another call is worth the risk of a lock.
func mayBeRight(err error) bool {
	blamesKey := errors.Is(err, credentials.ErrWrongSecret) || errors.Is(err, credentials.ErrUnknownKey) || errors.Is(err, credentials.ErrLocked)
	return cloud.Is(err, cloud.Unauthenticated) && !blamesKey
}

// FirstRead returns the outcome of one cheap read, which shows whether the cloud accepts the credentials.
func (e *Diagnoser) FirstRead(ctx context.Context) error { return e.tryFirst(ctx).err }

// Account checks the endpoints, the clock, the credentials and the rights to read.
func (e *Diagnoser) Account(ctx context.Context) (checks []cloud.Check, usable bool) {
	rights := e.client.Rights()
	first := e.tryFirst(ctx)
	trials := []trial{first}
	if unanswered(first.err) {
		return []cloud.Check{e.endpoints(trials), cloud.Skipped.Of("credentials", "the cloud did not answer")}, false
	}
	login := e.credentials(ctx, first.err)
	if login.Verdict == cloud.Failed {
		return []cloud.Check{e.endpoints(trials), e.clock(), login}, false
	}
	trials = append(trials, make([]trial, len(rights)-1)...)
	var calls panics.Group
	for i := 1; i < len(rights); i++ {
		calls.Go(ctx, func() error {
			trials[i] = e.try(ctx, rights[i])
			return nil
		})
	}
	err := calls.Wait()
	if err != nil {
		return []cloud.Check{cloud.FailedBy("IAM", err, "try again")}, false
	}
	if checks = []cloud.Check{e.endpoints(trials), e.clock(), login}; checks[0].Verdict == cloud.Failed {
		return checks, false
	}
	if !slices.ContainsFunc(trials, func(t trial) bool { return t.Service() == "elb" && !cloud.Is(t.err, cloud.Forbidden) }) {
		// Such a key still serves Nodes and DNAT. A Service that needs more fails by itself.
		for i, t := range trials {
			if t.Service() == "elb" {
				trials[i].For = "load balancers"
			}
		}
	}
	checks = append(checks, permissions(trials))
	if slices.ContainsFunc(trials, func(t trial) bool { return t.err != nil && t.For == "" }) {
		return checks, false
	}
	return append(checks, e.named(ctx)...), true
}

// unanswered reports that whatever replied, if anything did, is not the API.
func unanswered(err error) bool { return cloud.Is(err, cloud.OutcomeUnknown, cloud.NotOffered) }

func (e *Diagnoser) endpoints(trials []trial) cloud.Check {
	const name = "endpoints"
	hosts := map[string]bool{}
	for _, t := range trials {
		host := e.config.Host(t.Service())
		if hosts[host] = true; unanswered(t.err) && t.For == "" {
			check := cloud.FailedBy(name, t.err, fmt.Sprintf("check region, cloud and %s-endpoint in the cloud-config, and HTTPS_PROXY", t.Service()))
			check.Detail = host + ": " + check.Detail
			return check
		}
	}
	return cloud.Passed.Of(name, "%s", strings.Join(slices.Sorted(maps.Keys(hosts)), ", "))
}

func (e *Diagnoser) clock() cloud.Check {
	return cloud.CheckClock(e.client.ClockError(), 15*time.Minute)
}

func (e *Diagnoser) credentials(ctx context.Context, err error) cloud.Check {
	const name = "credentials"
	failure, _ := errors.AsType[*cloud.Error](err)
	switch {
	case mayBeRight(err) && e.config.ProjectID != "":
		// The gateway refuses a foreign project as it does a wrong key. A call without a project tells them apart.
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if id, err := e.client.FindProject(ctx); err == nil && id != e.config.ProjectID {
			return cloud.Failed.Of("project", "the credentials work, but not for project-id %s", e.config.ProjectID).
				FixedBy("correct project-id in the cloud-config; the account's project for %s is %s", e.config.Region, id)
		}
		fallthrough
	case cloud.Is(err, cloud.Unauthenticated):
		return cloud.FailedBy(name, err, "check the credentials in the cloud-config")
	case failure != nil && failure.Status == http.StatusBadRequest:
		// The project is the only part of that call which comes from the user.
		return cloud.FailedBy("project", err, "check project-id and enterprise-project-id in the cloud-config")
	}
	return cloud.Passed.Of(name, "the cloud accepts them in region %s", e.config.Region)
}

func permissions(trials []trial) cloud.Check {
	reads := make([]cloud.Trial, len(trials))
	for i, t := range trials {
		reads[i] = cloud.Trial{Right: t.Action, For: t.For, Err: t.err, Grant: "allow " + t.Action + " in the IAM policy of the key's user or agency"}
	}
	return cloud.CheckTrials(reads)
}

// named looks for the resources that the cloud-config names.
func (e *Diagnoser) named(ctx context.Context) (checks []cloud.Check) {
	add := func(name, key, id string, missing bool, err error) {
		switch {
		case missing && err == nil, cloud.Is(err, cloud.NotFound, cloud.Invalid):
			checks = append(checks, cloud.Failed.Of(name, "the project has none with the id %s", id).FixedBy("correct or remove %s in the cloud-config", key))
		case err != nil:
			checks = append(checks, cloud.Skipped.Of(name, "%s", cloud.Describe(err)))
		default:
			checks = append(checks, cloud.Passed.Of(name, "%s", id))
		}
	}
	if id := e.config.SubnetID; id != "" {
		subnet, err := e.balancers.catalog.Subnet(ctx, id)
		add("subnet", "[Vpc] subnet-id", id, subnet == nil, err)
	}
	for _, id := range e.config.AddressFilter.Subnets {
		subnet, err := e.balancers.catalog.Subnet(ctx, id)
		add("subnet", "[Nodes] internal-ip-subnets", id, subnet == nil, err)
	}
	if id := e.config.SecurityGroupID; id != "" {
		_, err := e.client.SecurityGroup(ctx, id)
		add("security group", "[Vpc] security-group-id", id, false, err)
	}
	for _, id := range e.config.RouteTableIDs {
		_, err := e.client.RouteTable(ctx, id)
		add("route table", "[Routes] route-table-id", id, false, err)
	}
	return checks
}
