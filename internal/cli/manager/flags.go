package manager

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"hawser.io/hawser/internal/cli/providers"
	"hawser.io/hawser/internal/cloudapi/transport"
)

const (
	// DefaultDriftPeriod repairs drift within a minute, if a check takes 15 seconds.
	DefaultDriftPeriod = 45 * time.Second
	// DefaultOrphanAge is shared with `hawser orphans`.
	DefaultOrphanAge = time.Hour
)

// Flags are Hawser's additions to the framework's flags.
type Flags struct {
	providers.Flags
	driftPeriod   time.Duration
	deleteOrphans bool
	orphanMinAge  time.Duration
	cloudQPS      float64
}

// AddTo declares the flags.
func (f *Flags) AddTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.ClusterID, "cluster-id", "",
		"Identifies this cluster in the marks on its cloud resources. The default is the UID of the Service default/kubernetes.")
	flags.StringVar(&f.ConfigNamespace, "config-namespace", "",
		"On Huawei Cloud, the namespace whose ConfigMap of defaults counts: kube-system or huawei-cloud-provider. With kube-system, "+
			"a Lease in the other is ignored too. The default is the namespace that had a ConfigMap when Hawser first started, else kube-system.")
	flags.DurationVar(&f.driftPeriod, "drift-check-period", DefaultDriftPeriod,
		"Time between comparisons of all Services with the cloud. Each costs about ten bulk listings.")
	flags.Float64Var(&f.cloudQPS, "cloud-api-qps", transport.DefaultRate,
		"The most calls a second to each cloud service. Hawser slows down by itself when the cloud throttles it.")
	flags.BoolVar(&f.deleteOrphans, "delete-orphans", false,
		"Delete cloud resources of this cluster whose Service is gone, as hawser orphans --delete --yes does.")
	flags.DurationVar(&f.orphanMinAge, "orphan-min-age", DefaultOrphanAge,
		"An orphan is spared until Hawser has seen it without its Service for this long.")
}

func (f *Flags) check() error {
	if least := 100 * time.Millisecond; f.driftPeriod < least {
		return fmt.Errorf("--drift-check-period=%s is too short; use at least %s", f.driftPeriod, least)
	}
	if !(f.cloudQPS > 0 && f.cloudQPS <= 1e6) {
		return fmt.Errorf("--cloud-api-qps=%v is no rate; use a number above 0 and up to a million, such as 20", f.cloudQPS)
	}
	return nil
}
