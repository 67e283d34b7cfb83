package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hawser.io/hawser/internal/controller/orphans"
)

const defaultOrphanAge = time.Hour

func newOrphansCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "orphans [--delete [--yes]] [--id ID] [-o json]",
		Short: "List this cluster's cloud resources whose Service is gone",
		Long: "List the cloud resources that carry this cluster's mark and whose Service is gone. With --delete, show the list and ask.\n" +
			"That spares young resources, those that a Service names by name, id or address, and those that their Service asked to keep.",
		Example:               "  hawser orphans --cloud-config cloud-config\n  hawser orphans --cloud-config cloud-config --delete",
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
	}
	s, output := newSession(cmd.Flags()), addOutputFlag(cmd)
	remove := cmd.Flags().Bool("delete", false, "Delete them, after asking")
	yes := cmd.Flags().BoolP("yes", "y", false, "With --delete, do not ask")
	ids := cmd.Flags().StringSlice("id", nil, "Only the orphan with this resource id or Service UID, which is deleted even if it is young or a Service names it")
	minAge := cmd.Flags().Duration("min-age", defaultOrphanAge, "Spare resources that were created more recently")
	trust := cmd.Flags().Bool("trust-cluster-id", false, "With --cluster-id, delete even if no Service of the cluster has a resource with that id")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("id") && len(*ids) == 0 {
			return errors.New("--id is empty; give the id of a resource that hawser orphans lists")
		}
		ctx, cancel := context.WithCancel(cmd.Context())
		defer cancel()
		v, err := s.open(ctx)
		if err != nil {
			return err
		}
		rules := orphans.Rules{MinAge: *minAge, UnsureOfCluster: s.clusterID != "" && !*trust, IDs: *ids}
		sweep := &orphans.Sweep{View: v, Servers: s.inventory, Rules: rules}
		found, err := sweep.Find(ctx, time.Now())
		if err != nil {
			return err
		}
		for _, id := range *ids {
			if !slices.ContainsFunc(found, func(o orphans.Orphan) bool { return o.Has(id) }) {
				return fmt.Errorf("--id=%q is no orphan of the cluster %s; run hawser orphans for the list", id, v.ClusterID)
			}
		}
		report := orphans.Report{ClusterID: v.ClusterID, Orphans: append([]orphans.Orphan{}, found...)}
		if *remove && !*yes {
			if err := confirmDeletion(cmd, report); err != nil {
				return err
			}
		}
		for i := range report.Orphans {
			if *remove {
				sweep.Delete(ctx, &report.Orphans[i])
			}
		}
		if err := output.print(cmd.OutOrStdout(), report); err != nil {
			return fmt.Errorf("printing the report: %w", err)
		}
		if slices.ContainsFunc(report.Orphans, func(o orphans.Orphan) bool { return o.Error != "" }) {
			return errReported
		}
		return nil
	}
	return cmd
}

// confirmDeletion asks, because a command cannot know how long a Service has been gone: a restore may be under way.
func confirmDeletion(cmd *cobra.Command, report orphans.Report) error {
	doomed := 0
	for _, o := range report.Orphans {
		if o.Spared == "" {
			doomed++
		}
	}
	if doomed == 0 {
		return nil
	}
	if err := new(format("text")).print(cmd.ErrOrStderr(), report); err != nil {
		return fmt.Errorf("printing the list: %w", err)
	}
	cmd.PrintErrf("Addresses that no Service names will be released. If a restore is under way, say no.\nDelete the resources of %d of these Services? [y/N] ", doomed)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	// Hawser catches Ctrl-C, which therefore does not end a read.
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	cmd.PrintErrln()
	return errors.New("nothing was deleted; answer y, or add --yes where nobody can answer (kubectl exec needs -it)")
}
