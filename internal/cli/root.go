// Package cli holds Hawser's commands. The root command, which runs the controllers, comes from package manager.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	basecli "k8s.io/component-base/cli"

	"hawser.io/hawser/internal/cli/manager"
	"hawser.io/hawser/internal/cli/providers"
	"hawser.io/hawser/internal/process/version"
	"hawser.io/hawser/internal/setting/textfile"
)

// exitCode is the error of a command that has already printed its result.
type exitCode int

const (
	errReported exitCode = 1
	// errFindings means that the command worked, and found problems.
	errFindings exitCode = 2
)

func (e exitCode) Error() string { return fmt.Sprint("exit code ", int(e)) }

// Main runs the command line until it is done or ctx ends, and returns the exit code.
func Main(ctx context.Context) int {
	root, err := NewRoot(ctx)
	if err == nil {
		err = basecli.RunNoErrOutput(root)
	}
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if !errors.Is(err, manager.ErrLogged) {
		fmt.Fprintln(os.Stderr, "hawser:", textfile.OneLine(err.Error()))
	}
	return 1
}

// NewRoot returns the command hawser with its subcommands.
func NewRoot(ctx context.Context) (*cobra.Command, error) {
	root, err := manager.NewCommand(ctx)
	if err != nil {
		return nil, err
	}
	runControllers := root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if asked := cmd.Flag("version").Value.String(); asked == "true" || asked == "raw" {
			return printVersion(cmd, args)
		}
		return runControllers(cmd, args)
	}
	root.SetContext(ctx)
	root.Use = "hawser"
	root.Long = "Every flag of Hawser's controllers."
	root.Args = checkArgs
	root.SilenceUsage = true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newDoctorCommand(), newCheckCommand(), newPlanCommand(), newListCommand(), newAdoptCommand(), newOrphansCommand())
	root.AddCommand(&cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, RunE: printVersion})
	complete(root, "cloud-provider", providers.Names()...)
	shortenHelp(root)
	return root, nil
}

func printVersion(cmd *cobra.Command, _ []string) error {
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "hawser %s (commit %s, %s)\n", version.String(), version.Commit, runtime.Version())
	return err
}

// checkArgs accepts the program's own path, which the manifests of the previous controllers put first in args.
func checkArgs(_ *cobra.Command, args []string) error {
	for i, arg := range args {
		name := path.Base(arg)
		if arg == "" || i == 0 && (name == "hawser" || name == "cloud-provider-opentelekomcloud" || strings.HasSuffix(name, "cloud-controller-manager")) {
			continue
		}
		return fmt.Errorf("unknown command %q; see hawser --help", arg)
	}
	return nil
}
