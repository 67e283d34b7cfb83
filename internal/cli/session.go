package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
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
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cli/providers"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/internal/controller/route"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/process/panics"
)

// listTimeout bounds reading the cluster, since informers would wait for a missing permission for ever.
const listTimeout = time.Minute

// session is what a command needs to see the cluster and the cloud as the controller does.
type session struct {
	providers.Flags
	providerName string
	clusterCIDR  string
	kubeconfig   *clientcmd.ClientConfigLoadingRules
	overrides    clientcmd.ConfigOverrides
	output       *format
	flagSet      *pflag.FlagSet
	// cloud is nil until connectCloud succeeds.
	cloud *providers.Connection
}

var providerUsage = strings.Join(providers.Names(), " or ") + "; without it, "

func newSession(cmd *cobra.Command) *session {
	flags := cmd.Flags()
	s := &session{kubeconfig: clientcmd.NewDefaultClientConfigLoadingRules(), output: addOutputFlag(cmd), flagSet: flags}
	flags.StringVar(&s.CloudConfig, "cloud-config", "",
		"The controller's cloud-config file; the default is the first that exists of "+strings.Join(configPaths(), " and "))
	flags.StringVar(&s.providerName, "cloud-provider", "", providerUsage+"the cloud-config's format tells")
	flags.StringVar(&s.kubeconfig.ExplicitPath, "kubeconfig", "", "As for kubectl; inside a pod, its own account is used")
	flags.StringVar(&s.overrides.CurrentContext, "context", "", "As for kubectl")
	flags.StringVar(&s.ClusterName, "cluster-name", cmp.Or(os.Getenv(clusterNameVariable), "kubernetes"),
		"The controller's --cluster-name; HAWSER_CLUSTER_NAME or the chart's Deployment sets the default")
	flags.StringVar(&s.ClusterID, "cluster-id", os.Getenv(clusterIDVariable),
		"The controller's --cluster-id; HAWSER_CLUSTER_ID or the chart's Deployment sets the default")
	flags.StringVar(&s.clusterCIDR, "cluster-cidr", os.Getenv(clusterCIDRVariable),
		"The controller's --cluster-cidr; HAWSER_CLUSTER_CIDR or the chart's Deployment sets the default, and otherwise it is inferred from the Nodes")
	addConfigNamespaceFlag(flags, &s.ConfigNamespace)
	return s
}

func addConfigNamespaceFlag(flags *pflag.FlagSet, value *string) {
	flags.StringVar(value, "config-namespace", os.Getenv("HAWSER_CONFIG_NAMESPACE"),
		"The controller's --config-namespace; HAWSER_CONFIG_NAMESPACE sets the default")
}

func (s *session) clientConfig() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(s.kubeconfig, &s.overrides)
}

// addScope adds -n, and returns a function that resolves the namespace and the Service's name.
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

// open connects to the cloud and starts read-only informers, which end with ctx.
func (s *session) open(ctx context.Context) (*view.View, error) {
	if _, err := s.connectCloud(ctx); err != nil {
		return nil, err
	}
	client, _, err := s.connectCluster(ctx)
	if err != nil {
		return nil, err
	}
	return s.authenticateAndWatch(ctx, client)
}

// openForPlans also starts to list the servers, which every plan needs after the load balancers.
func (s *session) openForPlans(ctx context.Context) (*view.View, error) {
	v, err := s.open(ctx)
	if err == nil {
		s.cloud.Inventory.Prefetch(ctx, time.Time{})
	}
	return v, err
}

// authenticateAndWatch tries the credentials while the cluster is listed, which takes no call to the cloud.
func (s *session) authenticateAndWatch(ctx context.Context, client kubernetes.Interface) (*view.View, error) {
	var authentication panics.Group
	authentication.Go(ctx, func() error { return s.cloud.Authenticate(ctx) })
	v, err := s.watch(ctx, client)
	return v, cmp.Or(authentication.Wait(), err)
}

// connectCloud returns the provider even with an error, unless --cloud-provider is invalid.
func (s *session) connectCloud(ctx context.Context) (*providers.Provider, error) {
	// The controller's log lines would only repeat a command's output.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	for _, path := range configPaths() {
		if _, err := os.Stat(path); err == nil {
			s.CloudConfig = cmp.Or(s.CloudConfig, path)
		}
	}
	s.CloudConfig = cmp.Or(s.CloudConfig, providers.All[0].ConfigPath)
	provider, err := providers.Named(cmp.Or(s.providerName, providers.ForFile(s.CloudConfig).Name))
	if err == nil {
		err = provider.CheckFile(s.CloudConfig)
	}
	if err == nil {
		s.cloud, err = provider.Connect(ctx, s.Flags, transport.Options{Rate: transport.DefaultRate})
	}
	return provider, err
}

func configPaths() (paths []string) {
	for _, p := range providers.All {
		paths = append(paths, p.ConfigPath)
	}
	return paths
}

func (s *session) connectCluster(ctx context.Context) (client kubernetes.Interface, release string, err error) {
	config, err := s.clientConfig().ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("finding the cluster: %w; give --kubeconfig", err)
	}
	config.QPS = 100
	config.Burst = 200
	client, err = kubernetes.NewForConfig(config)
	if err != nil {
		return nil, "", fmt.Errorf("connecting to the cluster: %w", err)
	}
	var info version.Info
	reply, err := client.Discovery().RESTClient().Get().AbsPath("/version").Timeout(listTimeout / 4).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(reply, &info)
	}
	if err != nil {
		return nil, "", fmt.Errorf("asking the cluster at %s: %w", config.Host, err)
	}
	return client, info.GitVersion, nil
}

// watch starts the informers. It tries one listing of each kind first, so that a missing permission fails at once.
func (s *session) watch(ctx context.Context, client kubernetes.Interface) (*view.View, error) {
	first := metav1.ListOptions{Limit: 1}
	var nodesErr, servicesErr, slicesErr, installedErr error
	var listings sync.WaitGroup
	listings.Go(func() { _, nodesErr = client.CoreV1().Nodes().List(ctx, first) })
	listings.Go(func() { _, servicesErr = client.CoreV1().Services("").List(ctx, first) })
	listings.Go(func() { _, slicesErr = client.DiscoveryV1().EndpointSlices("").List(ctx, first) })
	listings.Go(func() { installedErr = s.useInstalledDefaults(ctx, client) })
	listings.Wait()
	if s.cloud.Traits.EndpointsOptional && apierrors.IsForbidden(slicesErr) {
		slicesErr = nil
	}
	if err := cmp.Or(nodesErr, servicesErr, slicesErr); err != nil {
		return nil, fmt.Errorf("listing the cluster: %w", err)
	}
	if installedErr != nil {
		return nil, installedErr
	}
	ctx, cancel := context.WithCancel(ctx)
	timeout := time.AfterFunc(listTimeout, cancel)
	v, err := s.startView(ctx, client)
	if !timeout.Stop() {
		return nil, fmt.Errorf("the cluster was not listed within %s; check that you may list and watch Services, Nodes and EndpointSlices", listTimeout)
	}
	return v, err
}

func (s *session) startView(ctx context.Context, client kubernetes.Interface) (*view.View, error) {
	watcher, err := defaults.Watch(ctx, client, s.cloud.Defaults, &record.FakeRecorder{})
	if err != nil {
		return nil, err
	}
	nodes := node.NewInformer(client)
	go nodes.RunWithContext(ctx)
	ignore := func(types.NamespacedName) {}
	options := s.cloud.ViewOptions(client, nodes, watcher)
	// The cloud was connected before the chart's Deployment could give these.
	options.ClusterName, options.ClusterID = s.ClusterName, s.ClusterID
	return view.Start(ctx, options, view.Handlers{Service: ignore, Input: ignore, Certificate: ignore, All: func() {}})
}

func (s *session) podRanges() (cloud.PodRanges, error) {
	if s.clusterCIDR == "" {
		return nil, nil
	}
	return route.ParseRanges(s.clusterCIDR)
}

// previewRoutes returns nil if the cloud-config has pod routes off.
func (s *session) previewRoutes(ctx context.Context, v *view.View) (*route.Report, error) {
	if s.cloud.Routes == nil {
		return nil, nil
	}
	ranges, err := s.podRanges()
	if err != nil {
		return nil, err
	}
	return route.Preview(ctx, route.Options{Nodes: v.Nodes, Cloud: s.cloud.Routes(v.ClusterID), Outside: s.cloud.Inventory.Outside, Ranges: ranges})
}
