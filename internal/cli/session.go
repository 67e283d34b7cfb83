package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/record"
	cloudconfig "k8s.io/cloud-provider/config"
	"k8s.io/cloud-provider/options"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/view"
)

// listTimeout bounds reading the cluster, since informers would wait for a missing permission for ever.
const listTimeout = time.Minute

// session is what a command needs to see the cluster and the cloud as the controller does.
type session struct {
	parts
	provider    options.CloudProviderOptions
	clusterName string
	clusterCIDR string
	kubeconfig  *clientcmd.ClientConfigLoadingRules
	overrides   clientcmd.ConfigOverrides
}

func newSession(flags *pflag.FlagSet) *session {
	s := &session{kubeconfig: clientcmd.NewDefaultClientConfigLoadingRules()}
	s.provider.CloudProviderConfiguration = &cloudconfig.CloudProviderConfiguration{}
	s.driftPeriod, s.cloudQPS = defaultDriftPeriod, transport.DefaultRate
	flags.StringVar(&s.provider.CloudConfigFile, "cloud-config", "", "The controller's cloud-config file; the default is the first that exists of "+strings.Join(configPaths(), " and "))
	flags.StringVar(&s.provider.Name, "cloud-provider", "", providerUsage+"the cloud-config's format tells")
	flags.StringVar(&s.kubeconfig.ExplicitPath, "kubeconfig", "", "As for kubectl; inside a pod, its own account is used")
	flags.StringVar(&s.overrides.CurrentContext, "context", "", "As for kubectl")
	flags.StringVar(&s.clusterName, "cluster-name", cmp.Or(os.Getenv("HAWSER_CLUSTER_NAME"), "kubernetes"), "The controller's --cluster-name; HAWSER_CLUSTER_NAME sets the default")
	flags.StringVar(&s.clusterID, "cluster-id", os.Getenv("HAWSER_CLUSTER_ID"), "The controller's --cluster-id; HAWSER_CLUSTER_ID sets the default")
	addConfigNamespaceFlag(flags, &s.configNamespace)
	return s
}

func addConfigNamespaceFlag(flags *pflag.FlagSet, value *string) {
	flags.StringVar(value, "config-namespace", os.Getenv("HAWSER_CONFIG_NAMESPACE"), "The controller's --config-namespace; HAWSER_CONFIG_NAMESPACE sets the default")
}

func (s *session) clientConfig() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(s.kubeconfig, &s.overrides)
}

// addScope adds -n, and returns what gives the namespace and the Service that a command line names.
func (s *session) addScope(cmd *cobra.Command) func(args []string) (namespace, name string) {
	namespace := cmd.Flags().StringP("namespace", "n", "", "The default is all namespaces, or with a SERVICE that of the kubeconfig's context")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return func(args []string) (string, string) {
		if len(args) == 0 {
			return *namespace, ""
		}
		current, _, _ := s.clientConfig().Namespace()
		return cmp.Or(*namespace, current), args[0]
	}
}

// open reads the cluster. Nothing that it starts writes, and all of it ends with ctx.
func (s *session) open(ctx context.Context) (*view.View, error) {
	if err := s.connectCloud(ctx); err != nil {
		return nil, err
	}
	client, _, err := s.connectCluster(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.authenticate(ctx); err != nil {
		return nil, err
	}
	return s.watch(ctx, client)
}

func (s *session) connectCloud(ctx context.Context) error {
	// A command's findings are its output; the controller's log lines would only repeat them.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	if s.provider.CloudConfigFile == "" {
		paths := configPaths()
		s.provider.CloudConfigFile = paths[max(0, slices.IndexFunc(paths, func(path string) bool { _, err := os.Stat(path); return err == nil }))]
	}
	s.provider.Name = cmp.Or(s.provider.Name, cmp.Or(driverOf(s.provider.CloudConfigFile), drivers[0]).name)
	return s.connect(ctx, &s.provider)
}

var providerUsage = strings.Join(driverNames(), " or ") + "; without it, "

func configPaths() (paths []string) {
	for _, d := range drivers {
		paths = append(paths, d.configPath)
	}
	return paths
}

func (s *session) connectCluster(ctx context.Context) (client kubernetes.Interface, release string, err error) {
	config, err := s.clientConfig().ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("finding the cluster: %w; give --kubeconfig", err)
	}
	config.QPS, config.Burst = 100, 200
	if client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, "", fmt.Errorf("connecting to the cluster: %w", err)
	}
	var info version.Info
	reply, err := client.Discovery().RESTClient().Get().AbsPath("/version").Timeout(listTimeout / 4).DoRaw(ctx)
	if err = cmp.Or(err, json.Unmarshal(reply, &info)); err != nil {
		return nil, "", fmt.Errorf("asking the cluster at %s: %w", config.Host, err)
	}
	return client, info.GitVersion, nil
}

func (s *session) watch(ctx context.Context, client kubernetes.Interface) (*view.View, error) {
	first := metav1.ListOptions{Limit: 1}
	_, nodesErr := client.CoreV1().Nodes().List(ctx, first)
	_, servicesErr := client.CoreV1().Services("").List(ctx, first)
	_, slicesErr := client.DiscoveryV1().EndpointSlices("").List(ctx, first)
	if s.driver.traits.EndpointsOptional && apierrors.IsForbidden(slicesErr) {
		slicesErr = nil
	}
	if err := cmp.Or(nodesErr, servicesErr, slicesErr); err != nil {
		return nil, fmt.Errorf("listing the cluster: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	timeout := time.AfterFunc(listTimeout, cancel)
	v, err := s.list(ctx, client)
	if !timeout.Stop() {
		return nil, fmt.Errorf("the cluster was not listed within %s; check that you may list and watch Services, Nodes and EndpointSlices", listTimeout)
	}
	return v, err
}

func (s *session) list(ctx context.Context, client kubernetes.Interface) (*view.View, error) {
	watcher, err := defaults.Watch(ctx, client, s.defaultsSource(), &record.FakeRecorder{})
	if err != nil {
		return nil, err
	}
	nodes := view.NewNodeInformer(client)
	go nodes.RunWithContext(ctx)
	ignore := func(types.NamespacedName) {}
	return view.Start(ctx, s.viewOptions(client, nodes, watcher, s.clusterName), view.Handlers{Service: ignore, Input: ignore, All: func() {}})
}
