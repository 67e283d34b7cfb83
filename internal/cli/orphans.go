package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"hawser.io/hawser/internal/controller/orphans"
)

const defaultOrphanAge = time.Hour

func newOrphansCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "orphans [--delete] [-o json]",
		Short: "List this cluster's cloud resources whose Service is gone",
		Long: "List the cloud resources that carry this cluster's mark and whose Service is gone. Nothing is deleted without --delete,\n" +
			"which spares young resources, those whose address a Service still shows, and those that their Service asked to keep.",
		Example:               "  hawser orphans --cloud-config cloud-config\n  hawser orphans --cloud-config cloud-config --delete",
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
	}
	s, output := newSession(cmd.Flags()), addOutputFlag(cmd)
	remove := cmd.Flags().Bool("delete", false, "Delete them")
	minAge := cmd.Flags().Duration("min-age", defaultOrphanAge, "Spare resources that were created more recently")
	trust := cmd.Flags().Bool("trust-cluster-id", false, "With --cluster-id, delete even if no Service of the cluster has a resource with that id")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithCancel(cmd.Context())
		defer cancel()
		v, err := s.open(ctx)
		if err != nil {
			return err
		}
		found, err := orphans.Find(ctx, v, time.Now(), orphans.Rules{MinAge: *minAge, UnsureOfCluster: s.clusterID != "" && !*trust})
		if err != nil {
			return err
		}
		for i := range found {
			if *remove {
				orphans.Delete(ctx, v, &found[i], func(string) bool { return true })
			}
		}
		if err := output.print(cmd.OutOrStdout(), orphans.Report{ClusterID: v.ClusterID, Orphans: append([]orphans.Orphan{}, found...)}); err != nil {
			return fmt.Errorf("printing the report: %w", err)
		}
		if slices.ContainsFunc(found, func(o orphans.Orphan) bool { return o.Error != "" }) {
			return errReported
		}
		return nil
	}
	return cmd
}
