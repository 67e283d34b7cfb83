package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"hawser.io/hawser/internal/cli/manager"
)

const rootHelp = `Hawser is a Kubernetes cloud controller manager for Huawei Cloud, its partner clouds and Oracle Cloud.

Examples:
  hawser --cloud-provider=huaweicloud --cloud-config=FILE   Run the controllers
  hawser doctor -n shop web                                 Find out why a Service does not work
  hawser check service.yaml                                 Validate a manifest offline
  hawser list                                               See the load balancers, and what is billed
  hawser plan                                               See what would change in the cloud

Commands:
%s
Main flags of the controllers:
  --cloud-provider NAME        huaweicloud or oci
  --cloud-config FILE          The region and the credentials
  --kubeconfig FILE            Inside a pod, its own account is used
  --cluster-id ID              Identifies this cluster in the marks on its cloud resources
  --drift-check-period TIME    Time between comparisons with the cloud (default %s)
  --delete-orphans             Delete cloud resources whose Service is gone
  --logging-format FORMAT      text or json
  --v LEVEL                    4 logs every read from the cloud

"hawser flags" lists all flags, and "hawser COMMAND --help" explains a command.
`

// shortenHelp moves the framework's help, which runs to hundreds of lines, to a command of its own.
func shortenHelp(root *cobra.Command) {
	framework := root.HelpFunc()
	root.AddCommand(&cobra.Command{
		Use: "flags", Short: "List every flag of the controllers", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { framework(root, nil) },
	})
	// Subcommands would inherit the framework's functions. A command without a parent has cobra's defaults.
	var plain cobra.Command
	root.SetUsageFunc(plain.UsageFunc())
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if cmd != root {
			plain.HelpFunc()(cmd, args)
			return
		}
		var commands strings.Builder
		for _, command := range root.Commands() {
			if command.IsAvailableCommand() {
				fmt.Fprintf(&commands, "  %-12s%s\n", command.Name(), command.Short)
			}
		}
		fmt.Fprintf(cmd.OutOrStdout(), rootHelp, commands.String(), manager.DefaultDriftPeriod)
	})
}

func complete(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}
