package oci

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
)

// accountTimeout bounds the trial calls with their retries.
const accountTimeout = 30 * time.Second

// FirstRead returns the outcome of one cheap read, which shows whether the cloud accepts the credentials.
func (p *Provider) FirstRead(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, accountTimeout)
	defer cancel()
	err := p.API.TryInstances(ctx)
	if cloud.Is(err, cloud.Unauthenticated) && p.API.ClockError() > time.Minute {
		// The refusal has told the cloud's time.
		return p.API.TryInstances(ctx)
	}
	return err
}

// Account checks the endpoint, the clock, the credentials and the rights to read.
func (p *Provider) Account(ctx context.Context) (checks []cloud.Check, usable bool) {
	ctx, cancel := context.WithTimeout(ctx, accountTimeout)
	defer cancel()
	err := p.FirstRead(ctx)
	origin := p.config.Origin(config.Core)
	if cloud.Is(err, cloud.OutcomeUnknown) {
		unreachable := cloud.FailedBy("endpoints", err, "check auth.region in the cloud-config, and HTTPS_PROXY")
		unreachable.Detail = origin + ": " + unreachable.Detail
		return []cloud.Check{unreachable, cloud.Skipped.Of("credentials", "the cloud did not answer")}, false
	}
	checks = []cloud.Check{cloud.Passed.Of("endpoints", "%s", origin), cloud.CheckClock(p.API.ClockError(), 5*time.Minute)}
	if cloud.Is(err, cloud.Unauthenticated) {
		return append(checks, cloud.FailedBy("credentials", err, "check the credentials in the cloud-config")), false
	}
	trials := p.try(ctx, err)
	checks = append(checks, cloud.Passed.Of("credentials", "the cloud accepts the %s in region %s", p.API.Signer.Describe(), p.config.Region), cloud.CheckTrials(trials))
	if slices.ContainsFunc(trials, func(t cloud.Trial) bool { return t.Err != nil && t.For == "" }) {
		return checks, false
	}
	for i, id := range []string{p.config.LoadBalancer.Subnet1, p.config.LoadBalancer.Subnet2} {
		if id != "" {
			checks = append(checks, p.checkSubnet(ctx, id, fmt.Sprint("loadBalancer.subnet", i+1)))
		}
	}
	for _, id := range p.config.AddressFilter.Subnets {
		checks = append(checks, p.checkSubnet(ctx, id, "nodes.internalIPSubnets"))
	}
	return checks, true
}

func (p *Provider) checkSubnet(ctx context.Context, id, key string) cloud.Check {
	if _, err := p.API.Subnet(ctx, id); err != nil {
		return cloud.Failed.Of("subnet", "%s: %s", id, cloud.Describe(err)).FixedBy("correct %s in the cloud-config, or let the controller read it", key)
	}
	return cloud.Passed.Of("subnet", "%s", id)
}

// try makes one listing of each kind. instances is the outcome of the first, which has been made already.
func (p *Provider) try(ctx context.Context, instances error) []cloud.Trial {
	client, compartment := p.API, p.config.Compartment
	reads := []struct {
		resource, need string
		list           func() error
	}{
		{"instances", "", func() error { return instances }},
		{"vnic-attachments", "", func() error { return errorOf(client.Attachments(ctx, compartment, "")) }},
		{"load-balancers", "load balancers", func() error { return errorOf(client.Balancers(ctx, api.LB, compartment)) }},
		{"network-load-balancers", "network load balancers", func() error { return errorOf(client.Balancers(ctx, api.NLB, compartment)) }},
		{"security-lists", "rules in security lists", func() error { return errorOf(client.SecurityLists(ctx, compartment)) }},
		{"network-security-groups", "the mode NSG", func() error { return errorOf(client.Groups(ctx, compartment)) }},
	}
	trials := make([]cloud.Trial, len(reads))
	var calls sync.WaitGroup
	for i, read := range reads {
		calls.Go(func() {
			trials[i] = cloud.Trial{
				Right: "inspect " + read.resource, For: read.need, Err: panics.Catch(ctx, read.list),
				Grant: "check compartment in the cloud-config, and grant " + read.resource + " there as deploy/oci-policy.txt does",
			}
		})
	}
	calls.Wait()
	return trials
}

func errorOf[T any](_ T, err error) error { return err }
