// Package cli holds Hawser's commands, and wires a provider into the cloud-provider framework.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"
	basecli "k8s.io/component-base/cli"

	"hawser.io/hawser/internal/setting/textfile"
)

// errReported is a failure that is on standard error already.
var errReported = errors.New("already reported")

// exitWith is a result that is on standard output already, and has its own exit code.
type exitWith int

func (e exitWith) Error() string { return fmt.Sprint("exit code ", int(e)) }

// Main runs the command line until it is done or ctx ends, and returns the exit code.
func Main(ctx context.Context) int {
	root, err := newRoot(ctx)
	if err == nil {
		err = basecli.RunNoErrOutput(root)
	}
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitWith](err); ok {
		return int(code)
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "hawser:", textfile.OneLine(err.Error()))
	}
	return 1
}

func newRoot(ctx context.Context) (*cobra.Command, error) {
	root, err := newManagerCommand(ctx)
	if err != nil {
		return nil, err
	}
	root.SetContext(ctx)
	root.Use = "hawser"
	root.Long = "Every flag of Hawser's controllers."
	root.Args = checkArgs
	root.SilenceUsage = true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newDoctorCommand(), newCheckCommand(), newPlanCommand(), newOrphansCommand(), newVersionCommand())
	complete(root, "cloud-provider", driverNames()...)
	shortenHelp(root)
	return root, nil
}

// checkArgs lets the program's own path through. The manifests of
// kubernetes-sigs/cloud-provider-huaweicloud put it first in args, where an ENTRYPOINT leaves it.
func checkArgs(_ *cobra.Command, args []string) error {
	for i, arg := range args {
		name := path.Base(arg)
		if arg == "" || i == 0 && (name == "hawser" || strings.HasSuffix(name, "cloud-controller-manager")) {
			continue
		}
		return fmt.Errorf("unknown command %q; see hawser --help", arg)
	}
	return nil
}
