package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, RunE: printVersion}
}

func printVersion(cmd *cobra.Command, _ []string) error {
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "hawser %s (commit %s, %s)\n", version.String(), version.Commit(), runtime.Version())
	return err
}

// announceVersion puts the version in the log and in a metric.
func announceVersion() {
	klog.InfoS("Starting Hawser", "version", version.String(), "commit", version.Commit())
	info := metrics.NewGauge(&metrics.GaugeOpts{
		Name:        "hawser_build_info",
		Help:        "Always 1; the labels name the running build.",
		ConstLabels: map[string]string{"version": version.String(), "commit": version.Commit()},
	})
	legacyregistry.MustRegister(info)
	info.Set(1)
}
