package cli

import (
	"context"
	"errors"
	"fmt"

	"hawser.io/hawser/internal/controller/orphans"
)

// confirm returns the report to act on. It searches again after asking, since the answer may have taken hours.
func (c *orphansCommand) confirm(ctx context.Context, cleaner cleaner, shown *orphans.Report) (*orphans.Report, error) {
	services, leftovers := shown.Deletable()
	if services+leftovers == 0 || c.confirmedID != "" || c.yes && !shown.WithoutCluster {
		return shown, nil
	}
	if c.yes {
		return nil, fmt.Errorf("nothing was deleted, since --yes needs a cluster that says what is still in use%s; "+
			"if the cluster is destroyed, give --confirm=%s instead", c.whyNoCluster(), shown.ClusterID)
	}
	if err := new(format("text")).print(c.cmd.ErrOrStderr(), "list", shown); err != nil {
		return nil, err
	}
	what := fmt.Sprintf("the resources of %d of these Services", services)
	if leftovers > 0 {
		what += fmt.Sprintf(", and %d routes, address pairs and groups", leftovers)
	}
	ask := c.askForYes
	if shown.WithoutCluster {
		ask = c.askForID
	}
	if err := ask(ctx, what); err != nil {
		return nil, err
	}
	report, err := c.search(ctx, cleaner)
	if err == nil {
		report.LimitTo(shown)
	}
	return report, err
}

// askForYes is needed because a command cannot tell a deleted Service from one that is being restored.
func (c *orphansCommand) askForYes(ctx context.Context, what string) error {
	if askYes(ctx, c.cmd, "Addresses that no Service names will be released. If a restore is under way, say no.\nDelete "+what+"? [y/N] ") {
		return nil
	}
	return errors.New("nothing was deleted; " + howToSayYes)
}

func (c *orphansCommand) askForID(ctx context.Context, what string) error {
	answer := ask(ctx, c.cmd, "No running server of this cluster was found. If it is only stopped, or will be restored, do not go on.\n"+
		"Addresses will be released, except those that their Service asked to keep.\n"+
		"To delete "+what+", type the cluster id: ")
	if answer == c.ClusterID {
		return nil
	}
	c.cmd.PrintErrln()
	return fmt.Errorf("nothing was deleted; type the cluster id, or add --confirm=%s where nobody can answer", c.ClusterID)
}
