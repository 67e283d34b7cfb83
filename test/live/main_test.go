// Package live checks, on a real cluster and account, what the simulated cloud assumes. Hawser must be
// running there. Without -kubeconfig and -cloud-config it checks the sandbox, and so itself.
package live

import (
	"context"
	"flag"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/test/e2e/harness"
)

var (
	kubeconfig  = flag.String("kubeconfig", "", "the cluster to test")
	cloudConfig = flag.String("cloud-config", "", "the cloud-config of its controller")
	image       = flag.String("image", "nginx:stable", "an image that answers HTTP on port 80")
)

func TestMain(m *testing.M) {
	if flag.Parse(); *kubeconfig != "" || *cloudConfig != "" {
		os.Exit(m.Run())
	}
	os.Exit(harness.Main(m))
}

// site is a cluster with its cloud.
type site struct {
	// ctx ends on an interrupt, after which the test cleans up.
	ctx      context.Context
	cluster  kubernetes.Interface
	config   *config.Config
	cloud    *api.Client
	internet *http.Client
	// patience bounds each wait, and pause is the time between two looks.
	patience, pause time.Duration
}

func connect(t *testing.T) *site {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	s := &site{ctx: ctx, patience: 5 * time.Minute, pause: 2 * time.Second}
	clusterFile, cloudFile := *kubeconfig, *cloudConfig
	var options []api.Option
	if clusterFile == "" && cloudFile == "" {
		c := harness.Start(t)
		clusterFile, cloudFile, options = c.Kubeconfig, c.Controller.ConfigFile, []api.Option{api.WithTransport(c.CloudProxy.Transport())}
		s.internet, s.patience, s.pause = c.HTTPClient(), time.Minute, 50*time.Millisecond
	} else {
		require.NotContains(t, []string{clusterFile, cloudFile}, "", "give both -kubeconfig and -cloud-config")
		// A connection that is kept would outlive a change of the access list.
		s.internet = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	}
	rest, err := clientcmd.BuildConfigFromFlags("", clusterFile)
	require.NoError(t, err)
	rest.QPS, rest.Burst = 50, 50
	s.cluster = kubernetes.NewForConfigOrDie(rest)
	s.config, err = config.Load(cloudFile)
	require.NoError(t, err)
	s.cloud, err = api.New(s.config, options...)
	require.NoError(t, err)
	return s
}

func (s *site) await(ctx context.Context, t *testing.T, what string, check func() error) {
	t.Helper()
	var last error
	began := time.Now()
	err := wait.PollUntilContextTimeout(ctx, s.pause, s.patience, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	require.NoError(t, err, "waiting for %s: %v", what, last)
	t.Logf("%s after %s", what, time.Since(began).Round(time.Second/10))
}
