package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/orphans"
)

func (c *orphansCommand) cleaner(ctx context.Context) (cleaner, error) {
	if _, err := c.connectCloud(ctx); err != nil {
		return nil, err
	}
	client, err := c.findCluster(ctx)
	if err != nil {
		return nil, err
	}
	provider := orphans.Cloud{Balancers: c.cloud.Balancers, Servers: c.cloud.Servers, Scanners: c.cloud.Scanners}
	if client == nil || c.destroyed || c.confirmedID != "" {
		if err := c.cloud.Authenticate(ctx); err != nil {
			return nil, err
		}
		return c.destroyedCleaner(provider, client)
	}
	if len(c.ignoredServers) > 0 {
		return nil, errors.New("--ignore-server is for a destroyed cluster; add --destroyed")
	}
	return c.liveCleaner(ctx, provider, client)
}

func (c *orphansCommand) liveCleaner(ctx context.Context, provider orphans.Cloud, client kubernetes.Interface) (cleaner, error) {
	v, err := c.authenticateAndWatch(ctx, client)
	if err != nil {
		return nil, err
	}
	// The security group's record is scanned first, so that the provider adds only the attachments that are not in it.
	provider.Scanners = append([]cloud.Scanner{c.cloud.SecurityGroupOptions(client)}, provider.Scanners...)
	given := c.ClusterID != ""
	rules := orphans.Rules{MinAge: c.minAge, UnsureOfCluster: given && !c.trust, IDs: c.ids}
	live := &orphans.Live{Cloud: provider, Sweep: &orphans.Sweep{View: v, Servers: c.cloud.Inventory, Rules: rules}, Trusted: given && c.trust}
	for _, name := range c.inUse {
		live.InUse = append(live.InUse, cloud.Feature(name))
	}
	live.PodRanges, err = c.podRanges()
	return live, err
}

// findCluster returns nil if there is no kubeconfig, or if its cluster does not answer.
func (c *orphansCommand) findCluster(ctx context.Context) (kubernetes.Interface, error) {
	_, err := c.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) && c.overrides.CurrentContext == "" {
		return nil, nil
	}
	if err != nil && slices.ContainsFunc([]string{"kubeconfig", "context"}, c.cmd.Flags().Changed) {
		return nil, fmt.Errorf("finding the cluster: %w; correct --kubeconfig and --context, or leave them out for a destroyed cluster", err)
	}
	client, _, err := c.connectCluster(ctx)
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w; that cluster still runs, so renew the kubeconfig's credentials, or for another cluster give --kubeconfig=/dev/null", err)
	}
	c.clusterErr = err
	return client, ctx.Err()
}

func (c *orphansCommand) whyNoCluster() string {
	if c.clusterErr == nil {
		return ""
	}
	return fmt.Sprintf(" (%v)", c.clusterErr)
}

func (c *orphansCommand) destroyedCleaner(provider orphans.Cloud, client kubernetes.Interface) (cleaner, error) {
	if len(c.inUse) > 0 {
		return nil, fmt.Errorf("--in-use needs the cluster whose Nodes it is about%s; give its --kubeconfig, without --destroyed", c.whyNoCluster())
	}
	d := &orphans.Destroyed{
		Cloud: provider, ClusterID: c.ClusterID, ClusterName: c.ClusterName, AtHand: client, IDs: c.ids, IgnoredServers: c.ignoredServers,
	}
	// The age protects Services that are being created or restored, and a destroyed cluster has none.
	if c.cmd.Flags().Changed("min-age") {
		d.MinAge = c.minAge
	}
	return d, nil
}
