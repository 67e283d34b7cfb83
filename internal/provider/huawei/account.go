package huawei

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/credentials"
)

const trialTimeout = 15 * time.Second

func (e *Diagnoser) try(ctx context.Context, right api.Right) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	return e.client.Try(ctx, right)
}

// FirstRead returns the outcome of one cheap read, which shows whether the cloud accepts the credentials.
// No other call may run beside it, since a few refusals in a row lock the key.
func (e *Diagnoser) FirstRead(ctx context.Context) error {
	right := e.client.Rights()[0]
	err := e.try(ctx, right)
	if mayBeRight(err) && e.client.ClockError() > 0 {
		// The refusal has corrected the client's clock.
		return e.try(ctx, right)
	}
	return err
}

// mayBeRight reports a refusal that does not blame the key, so that another call is worth the risk of locking it.
func mayBeRight(err error) bool {
	blamesKey := errors.Is(err, credentials.ErrWrongSecret) || errors.Is(err, credentials.ErrUnknownKey) || errors.Is(err, credentials.ErrLocked)
	return cloud.Is(err, cloud.Unauthenticated) && !blamesKey
}

// Account checks the endpoints, the clock, the credentials and the rights to read.
func (e *Diagnoser) Account(ctx context.Context) (checks []cloud.Check, usable bool) {
	trials := e.trials(ctx)
	trials[0].Err = e.FirstRead(ctx)
	endpoints := cloud.CheckEndpoints(trials[:1])
	if endpoints.Verdict == cloud.Failed {
		return []cloud.Check{endpoints, cloud.CredentialsUntried()}, false
	}
	login := e.credentials(ctx, trials[0].Err)
	if login.Verdict != cloud.Failed {
		cloud.RunTrials(ctx, trials[1:])
		endpoints = cloud.CheckEndpoints(trials)
	}
	checks = []cloud.Check{endpoints, cloud.CheckClock(e.client.ClockError(), 15*time.Minute), login}
	if login.Verdict == cloud.Failed || endpoints.Verdict == cloud.Failed {
		return checks, false
	}
	allowNoELB(trials)
	rights, usable := cloud.CheckRights(trials)
	if !usable {
		return append(checks, rights), false
	}
	return slices.Concat(checks, []cloud.Check{rights}, e.named(ctx)), true
}

func (e *Diagnoser) trials(ctx context.Context) (trials []cloud.Trial) {
	for _, right := range e.client.Rights() {
		trials = append(trials, cloud.Trial{
			Right: right.Action, For: right.For, Grant: "allow " + right.Action + " in the IAM policy of the key's user or agency",
			Endpoint: e.config.Host(right.Service()), EndpointKeys: "region, cloud and " + right.Service() + "-endpoint",
			Read: func() error { return e.try(ctx, right) },
		})
	}
	return trials
}

// allowNoELB makes the ELB rights optional if the key has none of them. Such a key still serves Nodes and DNAT.
func allowNoELB(trials []cloud.Trial) {
	isELB := func(t cloud.Trial) bool { return strings.HasPrefix(t.Right, "elb:") }
	if slices.ContainsFunc(trials, func(t cloud.Trial) bool { return isELB(t) && !cloud.Is(t.Err, cloud.Forbidden) }) {
		return
	}
	for i, t := range trials {
		if isELB(t) {
			trials[i].For = "load balancers"
		}
	}
}

func (e *Diagnoser) credentials(ctx context.Context, err error) cloud.Check {
	failure, _ := errors.AsType[*cloud.Error](err)
	switch {
	case mayBeRight(err) && e.config.ProjectID != "":
		// The gateway refuses a foreign project as it does a wrong key. A call without a project tells them apart.
		ctx, cancel := context.WithTimeout(ctx, trialTimeout)
		defer cancel()
		if id, err := e.client.FindProject(ctx); err == nil && id != e.config.ProjectID {
			return cloud.Failed.Of("project", "the credentials work, but not for project-id %s", e.config.ProjectID).
				FixedBy("correct project-id in the cloud-config; the account's project for %s is %s", e.config.Region, id)
		}
		fallthrough
	case cloud.Is(err, cloud.Unauthenticated):
		return cloud.CredentialsRefused(err)
	case failure != nil && failure.Status == http.StatusBadRequest:
		// The project is the only part of that call which comes from the user.
		return cloud.FailedBy("project", err, "check project-id and enterprise-project-id in the cloud-config")
	}
	return cloud.Passed.Of("credentials", "the cloud accepts them in region %s", e.config.Region)
}

// named checks that the resources in the cloud-config exist.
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
