package orphans

import (
	"context"
	"errors"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// Cloud is what the command needs of a provider.
type Cloud struct {
	Balancers cloud.Balancers
	Servers   cloud.Servers
	Scanners  []cloud.Scanner
}

func (c Cloud) scan(ctx context.Context, s *cloud.OrphanScan) error {
	for _, scanner := range c.Scanners {
		if err := scanner.Scan(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// Leftover is a route, an address pair or a group, with the outcome of removing it.
type Leftover struct {
	cloud.Leftover
	// Node is the Node that owns its server or its destination.
	Node string `json:"node,omitempty"`
	// Despite is the KeepReason that --id overrode.
	Despite string `json:"despite,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Has reports whether id names the leftover or its server.
func (l *Leftover) Has(id string) bool { return id != "" && (id == l.ID || id == l.Server) }

// inUse also holds for a recorded attachment whose Node's server is unknown just now.
func (l *Leftover) inUse() bool {
	return l.Node != "" || l.Feature == cloud.FeatureGroups && l.Configured
}

func (l *Leftover) remove(ctx context.Context) {
	for failures := 1; ; failures++ {
		err := l.Remove(ctx)
		kept, isKept := errors.AsType[cloud.StillNeeded](err)
		switch {
		case err == nil:
			l.Deleted = true
		case isKept:
			l.KeepReason = string(kept)
		case failures < attempts && !cloud.Is(err, cloud.Forbidden) && sleep(ctx, time.Second):
			continue
		default:
			l.Error = err.Error()
		}
		return
	}
}
