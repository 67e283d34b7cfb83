package cli

import (
	"github.com/spf13/cobra"

	"hawser.io/hawser/internal/cli/plan"
	"hawser.io/hawser/internal/controller/node/securitygroup"
)

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [-n NAMESPACE] [SERVICE] [-o json]",
		Short: "Print what the controller would change in the cloud",
		Long: "Print what the controller would change in the cloud, field by field, for one Service, a namespace or the cluster.\n" +
			"The plan for the cluster also has the pod routes and the Nodes' security group.\n" +
			"It uses the controller's own planners, and writes to neither the cloud nor the cluster.",
		Example:               "  hawser plan --cloud-config cloud-config\n  hawser plan --cloud-config cloud-config -n shop web --exit-code",
		Args:                  cobra.MaximumNArgs(1),
		DisableFlagsInUseLine: true,
	}
	s := newSession(cmd)
	scope := s.addScope(cmd)
	exitOnDiff := cmd.Flags().Bool("exit-code", false, "Exit with 2 if there is any step, a Service is not ready, or a Node cannot get its route or group")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		v, err := s.openForPlans(ctx)
		if err != nil {
			return err
		}
		namespace, name := scope(args)
		report, err := plan.Plan(ctx, v, namespace, name)
		if err != nil {
			return err
		}
		if namespace == "" && name == "" {
			report.Routes = plan.Routes(s.previewRoutes(ctx, v))
			report.SecurityGroup = plan.SecurityGroup(securitygroup.Preview(ctx, s.cloud.SecurityGroupOptions(v.Client), v.Nodes.GetStore()))
		}
		if err := s.output.print(cmd.OutOrStdout(), "plan", report); err != nil {
			return err
		}
		switch failed := report.Counts().Failed; {
		case failed > 0:
			return errReported
		case *exitOnDiff && report.Differs():
			return errFindings
		}
		return nil
	}
	return cmd
}
