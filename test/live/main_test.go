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
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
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

// liveEnv is a cluster with its cloud.
type liveEnv struct {
	// ctx ends on an interrupt, after which the test cleans up.
	ctx      context.Context
	cluster  kubernetes.Interface
	config   *config.Config
	cloud    *api.Client
	internet *http.Client
	polling  poll.Options
}

func connect(t *testing.T) *liveEnv {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	s := &liveEnv{ctx: ctx, polling: poll.Options{Timeout: 5 * time.Minute, Interval: 2 * time.Second}}
	clusterFile, cloudFile := *kubeconfig, *cloudConfig
	var options []api.Option
	if clusterFile == "" && cloudFile == "" {
		c := harness.Start(t)
		clusterFile, cloudFile, options = c.Kubeconfig, c.Controller.ConfigFile, []api.Option{api.WithTransport(c.CloudProxy.Transport())}
		s.internet = c.HTTPClient()
		s.polling = poll.Options{Interval: 50 * time.Millisecond}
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

func (s *liveEnv) await(ctx context.Context, t *testing.T, what string, check func() error) {
	t.Helper()
	began := time.Now()
	polling := s.polling
	polling.Context = ctx
	polling.Until(t, what, check)
	t.Logf("%s after %s", what, time.Since(began).Round(time.Second/10))
}
