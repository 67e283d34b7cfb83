package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"hawser.io/hawser/internal/cli/list"
)

// listing is the result of either form of hawser list.
type listing interface {
	report
	Incomplete() bool
}

func newListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [-n NAMESPACE] [SERVICE] [--all-clusters] [-o json]",
		Short: "List the Services' load balancers, and what else is billed",
		Long: "List each Service with its address, healthy members, certificate expiry, and the class, size, zones and bandwidth of its\n" +
			"load balancer. Then list the load balancers and EIPs that serve no Service and are still billed.\n" +
			"It changes nothing. The exit code is 1 if something could not be read.",
		Example: "  kubectl -n kube-system exec deploy/hawser -- hawser list\n  hawser list --cloud-config cloud-config -n shop -o json\n" +
			"  hawser list --cloud-config cloud-config --all-clusters",
		Args:                  cobra.MaximumNArgs(1),
		DisableFlagsInUseLine: true,
	}
	s := newSession(cmd)
	scope := s.addScope(cmd)
	allClusters := cmd.Flags().Bool("all-clusters", false,
		"List instead the marks of every cluster in the project, with the ids that hawser adopt takes; this needs no cluster")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var o list.Options
		o.Namespace, o.Name = scope(args)
		var result listing
		if *allClusters {
			result, err = s.listAllClusters(cmd.Context(), o, slices.ContainsFunc([]string{"kubeconfig", "context"}, cmd.Flags().Changed))
		} else {
			result, err = s.listServices(cmd.Context(), o)
		}
		if err != nil {
			return err
		}
		if err := s.output.print(cmd.OutOrStdout(), "list", result); err != nil {
			return err
		}
		if result.Incomplete() {
			return errReported
		}
		return nil
	}
	return cmd
}

func (s *session) listServices(ctx context.Context, o list.Options) (_ listing, err error) {
	o.View, err = s.open(ctx)
	if err != nil {
		return nil, err
	}
	o.Balancers, o.Lister = s.cloud.Balancers, s.cloud.Lister
	return list.Services(ctx, o)
}

// listAllClusters does without a cluster that the flags did not name, since the default one may be the one that was lost.
func (s *session) listAllClusters(ctx context.Context, o list.Options, clusterNamed bool) (listing, error) {
	if _, err := s.connectCloud(ctx); err != nil {
		return nil, err
	}
	if err := s.cloud.Authenticate(ctx); err != nil {
		return nil, err
	}
	o.Balancers, o.Lister = s.cloud.Balancers, s.cloud.Lister
	client, _, err := s.connectCluster(ctx)
	if err == nil {
		o.View, err = s.watch(ctx, client)
	}
	_, configErr := s.clientConfig().ClientConfig()
	switch {
	case err == nil:
		return list.AllClusters(ctx, o, o.View.ClusterID)
	case clusterNamed && !clientcmd.IsEmptyConfig(configErr):
		return nil, fmt.Errorf("%w; to list the marks without a cluster, give --kubeconfig=/dev/null", err)
	}
	o.View = nil
	return list.AllClusters(ctx, o, s.ClusterID)
}
