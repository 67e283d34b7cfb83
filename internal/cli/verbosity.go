package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
)

// safeVerbosity is the highest level at which client-go logs no bodies. They hold Secrets, and the
// tokens of the framework's service accounts and of whoever reads the metrics.
const safeVerbosity = 7

func unsafe(level string) bool {
	n, err := strconv.Atoi(level)
	return err == nil && n > safeVerbosity
}

// checkVModule refuses where limitVerbosity corrects, because this flag can only be added to.
func checkVModule(flags *pflag.FlagSet) error {
	for rule := range strings.SplitSeq(flags.Lookup("vmodule").Value.String(), ",") {
		if _, level, _ := strings.Cut(rule, "="); unsafe(level) {
			return fmt.Errorf("--vmodule=%s could write Secrets and tokens to the log; use a level of at most %d", rule, safeVerbosity)
		}
	}
	return nil
}

// limitVerbosity must run before the framework applies the logging flags.
func limitVerbosity(log klog.Logger, flags *pflag.FlagSet) {
	if v := flags.Lookup("v").Value; unsafe(v.String()) {
		log.Info(fmt.Sprintf("--v=%s counts as --v=%d, since higher levels would write Secrets and tokens to the log", v, safeVerbosity))
		utilruntime.Must(v.Set(strconv.Itoa(safeVerbosity)))
	}
}
