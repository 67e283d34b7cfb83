package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// safeVerbosity is the highest level at which client-go logs no bodies. They hold Secrets, and the
// tokens of the framework's service accounts and of whoever reads the metrics.
const safeVerbosity = 7

// limitVerbosity must run before the framework applies the logging flags.
func limitVerbosity(flags *pflag.FlagSet) error {
	unsafe := func(level string) bool {
		n, err := strconv.Atoi(level)
		return err == nil && n > safeVerbosity
	}
	// Unlike --v, this flag can only be added to.
	for rule := range strings.SplitSeq(flags.Lookup("vmodule").Value.String(), ",") {
		if _, level, _ := strings.Cut(rule, "="); unsafe(level) {
			return fmt.Errorf("--vmodule=%s could write Secrets and tokens to the log; use a level of at most %d", rule, safeVerbosity)
		}
	}
	v := flags.Lookup("v").Value
	if !unsafe(v.String()) {
		return nil
	}
	klog.Warningf("--v=%s counts as --v=%d, since higher levels would write Secrets and tokens to the log", v, safeVerbosity)
	return v.Set(strconv.Itoa(safeVerbosity))
}
