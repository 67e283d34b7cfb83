package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"hawser.io/hawser/internal/cli/adopt"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/setting"
)

type adoptCommand struct {
	*session
	cmd *cobra.Command

	request     adopt.Request
	yes, dryRun bool
}

func newAdoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt [-n NAMESPACE] [SERVICE] (--id ID | --from-cluster ID) [--dry-run | --yes] [-o json]",
		Short: "Give this cluster's Services the load balancers and addresses that others had",
		Long: "Give a Service the load balancer of another Service, or an EIP or load balancer that a deleted one has kept.\n" +
			"With --from-cluster, give each Service the load balancer that its namespace and name have in that cluster.\n\n" +
			"It shows the plan and asks. It then moves the marks in the cloud, and this cluster's controller does the rest of the plan.\n" +
			"A former owner that still runs stops writing. The command can be repeated, and does not need that owner's consent.",
		Example: "  hawser adopt --cloud-config cloud-config -n shop web --id 192.0.2.10\n" +
			"  hawser adopt --cloud-config cloud-config --from-cluster ID --dry-run",
		Args:                  cobra.MaximumNArgs(1),
		DisableFlagsInUseLine: true,
	}
	c := &adoptCommand{session: newSession(cmd), cmd: cmd}
	scope, flags := c.addScope(cmd), cmd.Flags()
	flags.StringVar(&c.request.ID, "id", "", "The id or the address of the load balancer or kept EIP; needs a SERVICE")
	flags.StringVar(&c.request.Cluster, "from-cluster", "", "The id of the other cluster, as hawser list --all-clusters shows it")
	flags.BoolVar(&c.dryRun, "dry-run", false, "Only show the plan")
	flags.BoolVarP(&c.yes, "yes", "y", false, "Do not ask")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		c.request.Namespace, c.request.Name = scope(args)
		return c.run(cmd.Context())
	}
	return cmd
}

func (c *adoptCommand) checkFlags() error {
	id, cluster := c.request.ID, c.request.Cluster
	_, validID := setting.BalancerReference.Parse(cloud.CanonicalReference(id))
	switch {
	case (id == "") == (cluster == ""):
		return errors.New("give either --id, with the id or address of one load balancer, or --from-cluster, with the id of a cluster")
	case c.dryRun && c.yes:
		return errors.New("--dry-run and --yes contradict each other; give one of them")
	case cluster != "":
		return cloud.CheckClusterID(cluster)
	case !validID:
		return fmt.Errorf("--id=%q is not valid; use %s", id, setting.BalancerReference.Values)
	case c.request.Name == "":
		return errors.New("--id needs the Service that is to get it, as in: hawser adopt web -n shop --id ID")
	}
	return nil
}

func (c *adoptCommand) run(ctx context.Context) error {
	if err := c.checkFlags(); err != nil {
		return err
	}
	c.request.ID = cloud.CanonicalReference(c.request.ID)
	v, err := c.openForPlans(ctx)
	if err != nil {
		return err
	}
	report, err := adopt.Plan(ctx, v, c.request)
	if err != nil {
		return err
	}
	if planned := report.Count(adopt.Planned); planned > 0 && !c.dryRun {
		if err := new(format("text")).print(c.cmd.ErrOrStderr(), "plan", report); err != nil {
			return err
		}
		question := fmt.Sprintf("Traffic to these addresses will go to this cluster (id %s). Adopt %d? [y/N] ", v.ClusterID, planned)
		if !c.yes && !askYes(ctx, c.cmd, question) {
			return errors.New("nothing was changed; " + howToSayYes)
		}
		adopt.Apply(ctx, v, report)
	}
	if err := c.output.print(c.cmd.OutOrStdout(), "report", report); err != nil {
		return err
	}
	if report.Count(adopt.Failed)+report.Count(adopt.Blocked) > 0 {
		return errReported
	}
	return nil
}
