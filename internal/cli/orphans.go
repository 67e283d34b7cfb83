package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"hawser.io/hawser/internal/cli/manager"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/orphans"
	"hawser.io/hawser/internal/setting/textfile"
)

type orphansCommand struct {
	*session
	cmd *cobra.Command

	remove, yes, trust, destroyed bool
	ids, inUse, ignoredServers    []string
	minAge                        time.Duration
	confirmedID                   string
	// clusterErr is why the kubeconfig's cluster does not answer.
	clusterErr error
}

type cleaner interface {
	Search(context.Context) (*orphans.Report, error)
	Delete(context.Context, *orphans.Report, orphans.Progress)
}

func newOrphansCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "orphans [--cluster-id ID] [--delete] [--id ID] [-o json]",
		Short: "List the cloud resources that a Service, a Node or a whole cluster has left",
		Long: "List the cloud resources that carry a cluster's mark and whose Service is gone, and the routes, address pairs and groups\n" +
			"that no controller keeps up. With --delete, show the list and ask. That spares young resources, those that a Service names,\n" +
			"those that a Node has, and those that their Service asked to keep.\n\n" +
			"Without a cluster, list all that has the --cluster-id, or without one the ids that are in use. --delete then asks you to type\n" +
			"the id, and deletes nothing while a server of that cluster runs.",
		Example: "  hawser orphans --cloud-config cloud-config\n  hawser orphans --cloud-config cloud-config --delete\n" +
			"  hawser orphans --cloud-config cloud-config --cluster-id ID --destroyed --delete",
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
	}
	flags := cmd.Flags()
	c := &orphansCommand{session: newSession(cmd), cmd: cmd}
	flags.BoolVar(&c.remove, "delete", false, "Delete them, after asking")
	flags.BoolVarP(&c.yes, "yes", "y", false, "With --delete, do not ask; a destroyed cluster needs --confirm instead")
	flags.StringSliceVar(&c.ids, "id", nil,
		"Only what has this resource id, server id or Service UID, which is deleted even if it is young or a Service names it")
	flags.DurationVar(&c.minAge, "min-age", manager.DefaultOrphanAge,
		"Spare a Service's resources if they were created more recently; for a destroyed cluster the default is 0")
	flags.BoolVar(&c.trust, "trust-cluster-id", false, "With --cluster-id, delete even if no Service of the cluster has a resource with that id")
	flags.StringSliceVar(&c.inUse, "in-use", nil,
		"With --delete, also what Nodes still have and no controller keeps up: routes (with their address pairs), groups, or both")
	flags.BoolVar(&c.destroyed, "destroyed", false,
		"The cluster with --cluster-id is gone, and the kubeconfig's is another; implied if no cluster answers")
	flags.StringVar(&c.confirmedID, "confirm", "",
		"With --delete, the id of the destroyed cluster once more, in place of typing it; implies --destroyed")
	flags.StringSliceVar(&c.ignoredServers, "ignore-server", nil,
		"The id of a running server that is not the destroyed cluster's, although it has its address, network or group")
	complete(cmd, "in-use", string(cloud.FeatureRoutes), string(cloud.FeatureGroups))
	cmd.RunE = func(*cobra.Command, []string) error { return c.run(cmd.Context()) }
	return cmd
}

func (c *orphansCommand) checkFlags() error {
	flags := c.cmd.Flags()
	for _, name := range c.inUse {
		if !slices.Contains([]cloud.Feature{cloud.FeatureRoutes, cloud.FeatureGroups}, cloud.Feature(name)) {
			return fmt.Errorf("--in-use=%q is not valid; use routes, groups or routes,groups", name)
		}
	}
	switch {
	case flags.Changed("id") && len(c.ids) == 0:
		return errors.New("--id is empty; give the id of a resource that hawser orphans lists")
	case flags.Changed("confirm") && (c.confirmedID == "" || c.confirmedID != c.ClusterID):
		return fmt.Errorf("--confirm=%q is not the --cluster-id, which is %q; give the id of the destroyed cluster in both", c.confirmedID, c.ClusterID)
	case flags.Changed("confirm") && !c.remove:
		return errors.New("--confirm has no effect without --delete; add that, or use --destroyed for the list alone")
	}
	return nil
}

func (c *orphansCommand) run(ctx context.Context) error {
	if err := c.checkFlags(); err != nil {
		return err
	}
	cleaner, err := c.cleaner(ctx)
	if err != nil {
		return err
	}
	report, err := c.search(ctx, cleaner)
	if err != nil {
		return err
	}
	for _, id := range c.ids {
		if !report.Has(id) && report.ClusterID != "" {
			return fmt.Errorf("--id=%q is no orphan of the cluster %s; run hawser orphans for the list", id, report.ClusterID)
		}
	}
	if c.remove {
		report, err = c.confirm(ctx, cleaner, report)
		if err != nil {
			return err
		}
		// A line can hold a name from the cloud.
		cleaner.Delete(ctx, report, func(line string) { c.cmd.PrintErrln(textfile.OneLine(line)) })
	}
	if err := c.output.print(c.cmd.OutOrStdout(), "report", report); err != nil {
		return err
	}
	return c.exitError(report)
}

func (c *orphansCommand) search(ctx context.Context, cleaner cleaner) (*orphans.Report, error) {
	report, err := cleaner.Search(ctx)
	if err == nil && c.clusterErr != nil {
		report.ClusterError = c.clusterErr.Error()
	}
	return report, err
}

func (c *orphansCommand) exitError(report *orphans.Report) error {
	switch {
	case report.ClusterID == "":
		return fmt.Errorf("there is no cluster to take the id from%s; give --kubeconfig, or the --cluster-id of a destroyed cluster", c.whyNoCluster())
	case report.Refused != "" && c.clusterErr != nil:
		// The cluster may only be unreachable, so a script must not treat its resources as orphans.
		return errReported
	case report.Failed(), report.Incomplete(), report.Refused != "" && c.remove:
		return errReported
	}
	return nil
}
