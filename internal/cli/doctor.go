package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"hawser.io/hawser/internal/cli/doctor"
	"hawser.io/hawser/internal/cli/providers"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [-n NAMESPACE] [SERVICE] [-o json]",
		Short: "Find out why a Node or a load balancer does not work",
		Long: "Check the cloud-config, the cloud account, the cluster, every Node, and the path of each Service from its address to its pods.\n" +
			"It changes nothing. The exit code is 0 if no check failed, 2 if one did, and 1 if the command itself was wrong.",
		Example: "  kubectl -n kube-system exec deploy/hawser -- hawser doctor\n" +
			"  hawser doctor --cloud-config cloud-config -n shop web",
		Args:                  cobra.MaximumNArgs(1),
		DisableFlagsInUseLine: true,
	}
	s := newSession(cmd)
	scope := s.addScope(cmd)
	account := cmd.Flags().String("service-account", "", "The controller's, as NAMESPACE/NAME; the default is that of its pods, else your own identity")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if namespace, name, _ := strings.Cut(*account, "/"); *account != "" && (namespace == "" || name == "") {
			return fmt.Errorf("--service-account=%q lacks a part; write it as kube-system/hawser", *account)
		}
		ctx := cmd.Context()
		subject := s.subject(ctx)
		subject.Account = *account
		subject.Namespace, subject.Name = scope(args)
		report, err := doctor.Examine(ctx, subject)
		if err != nil {
			return err
		}
		file, isFile := cmd.OutOrStdout().(*os.File)
		terminal := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
		report.Style = doctor.Style{Terminal: terminal, Colour: terminal && os.Getenv("NO_COLOR") == "", Whole: subject.Name != ""}
		if err := s.output.print(cmd.OutOrStdout(), report); err != nil {
			return fmt.Errorf("printing the report: %w", err)
		}
		if !report.OK {
			return errFindings
		}
		return nil
	}
	return cmd
}

// subject sets up as much as it can, and turns what it cannot into findings.
func (s *session) subject(ctx context.Context) (subject doctor.Subject) {
	const file = "cloud-config"
	provider, err := s.connectCloud(ctx)
	if err != nil {
		subject.Setup = append(subject.Setup, cloud.Failed.Of(file, "%v", err))
	} else {
		check := cloud.Passed.Of(file, "%s, for %s", s.CloudConfig, s.cloud.Summary)
		for _, warning := range s.cloud.Warnings {
			check.Checks = append(check.Checks, cloud.Warned.Of("setting", "%s", warning))
		}
		subject = doctor.Subject{Setup: []cloud.Check{check}, Inventory: s.cloud.Inventory, Diagnoser: s.cloud.Diagnoser, Routes: s.previewRoutes}
	}
	provider = cmp.Or(provider, providers.All[0])
	subject.Traits = provider.Traits
	subject.Defaults = provider.Defaults
	subject.Defaults.Namespace = s.ConfigNamespace
	client, version, err := s.connectCluster(ctx)
	if err != nil {
		subject.Setup = append(subject.Setup, cloud.Failed.Of("cluster", "%v", err))
		return subject
	}
	subject.Setup = append(subject.Setup, cloud.Passed.Of("cluster", "Kubernetes %s", version))
	subject.Client = client
	if s.cloud != nil {
		subject.SecurityGroup = s.cloud.SecurityGroupOptions(client)
	}
	subject.Watch = func(ctx context.Context) (*view.View, error) { return s.watch(ctx, client) }
	return subject
}
