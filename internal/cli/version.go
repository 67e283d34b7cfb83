package cli

import (
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	logsapi "k8s.io/component-base/logs/api/v1"
	logsjson "k8s.io/component-base/logs/json"
	frameworkversion "k8s.io/component-base/version"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/process/metric"
	"hawser.io/hawser/internal/process/version"
)

var buildInfo = metric.Gauge("hawser_build_info", "Always 1; the labels name the running build.", "version", "commit")

func newVersionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, RunE: printVersion}
}

func printVersion(cmd *cobra.Command, _ []string) error {
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "hawser %s (commit %s, %s)\n", version.String(), version.Commit, runtime.Version())
	return err
}

// earlyLogger writes in the chosen format before the framework has set that up.
func earlyLogger(flags *pflag.FlagSet) klog.Logger {
	if flags.Lookup("logging-format").Value.String() != logsapi.JSONLogFormat {
		return klog.Background()
	}
	log, _ := logsjson.Factory{}.Create(*logsapi.NewLoggingConfiguration(), logsapi.LoggingOptions{ErrorStream: os.Stderr, InfoStream: os.Stderr})
	return log
}

// announceVersion puts the version in the log and in a metric.
func announceVersion(log klog.Logger) {
	log.Info("Starting Hawser", "version", version.String(), "commit", version.Commit)
	buildInfo.WithLabelValues(version.String(), version.Commit).Set(1)
	// The framework logs a version too. Unless the linker has set it, it is a placeholder, and only one of the same
	// number may replace it. If the linker has, this is refused.
	_ = frameworkversion.SetDynamicVersion("v0.0.0+hawser." + version.Release)
}
