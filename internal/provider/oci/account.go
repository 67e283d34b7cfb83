package oci

import (
	"context"
	"fmt"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
)

// accountTimeout bounds the trial calls with their retries.
const accountTimeout = 30 * time.Second

// FirstRead makes one cheap read, to test the credentials.
func (p *Provider) FirstRead(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, accountTimeout)
	defer cancel()
	err := p.API.TryInstances(ctx)
	if cloud.Is(err, cloud.Unauthenticated) && p.API.ClockError() > time.Minute {
		// The refusal has corrected the client's clock.
		return p.API.TryInstances(ctx)
	}
	return err
}

// Account implements [cloud.Diagnoser].
func (p *Provider) Account(ctx context.Context) (checks []cloud.Check, usable bool) {
	ctx, cancel := context.WithTimeout(ctx, accountTimeout)
	defer cancel()
	trials := p.trials(ctx)
	cloud.RunTrials(ctx, trials[:1])
	endpoints := cloud.CheckEndpoints(trials[:1])
	if endpoints.Verdict == cloud.Failed {
		return []cloud.Check{endpoints, cloud.CredentialsUntried()}, false
	}
	checks = []cloud.Check{endpoints, cloud.CheckClock(p.API.ClockError(), 5*time.Minute)}
	if err := trials[0].Err; cloud.Is(err, cloud.Unauthenticated) {
		return append(checks, cloud.CredentialsRefused(err)), false
	}
	cloud.RunTrials(ctx, trials[1:])
	rights, usable := cloud.CheckRights(trials)
	checks = append(checks, cloud.Passed.Of("credentials", "the cloud accepts the %s in region %s", p.API.Signer.Describe(), p.config.Region), rights)
	if !usable {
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

func (p *Provider) trials(ctx context.Context) []cloud.Trial {
	client, compartment := p.API, p.config.Compartment
	trial := func(resource, feature string, read func() error) cloud.Trial {
		return cloud.Trial{
			Right: "inspect " + resource, For: feature, Read: read, Endpoint: p.config.Origin(config.Core), EndpointKeys: "auth.region",
			Grant: "check compartment in the cloud-config, and grant " + resource + " there as deploy/oci-policy.txt does",
		}
	}
	return []cloud.Trial{
		trial("instances", "", func() error { return p.FirstRead(ctx) }),
		trial("vnic-attachments", "", func() error { return errorOf(client.Attachments(ctx, compartment, "")) }),
		trial("load-balancers", "load balancers", func() error { return errorOf(client.Balancers(ctx, api.LB, compartment)) }),
		trial("network-load-balancers", "network load balancers", func() error { return errorOf(client.Balancers(ctx, api.NLB, compartment)) }),
		trial("security-lists", "rules in security lists", func() error { return errorOf(client.SecurityLists(ctx, compartment)) }),
		trial("network-security-groups", "the mode NSG", func() error { return errorOf(client.Groups(ctx, compartment)) }),
	}
}

func errorOf[T any](_ T, err error) error { return err }
