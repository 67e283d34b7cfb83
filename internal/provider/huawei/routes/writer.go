package routes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hawser.io/hawser/internal/batch"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// capacity is the number of routes in a table, according to the SDK and Open Telekom Cloud's reference.
const capacity = 200

var (
	errFull = fmt.Errorf("it is full, at %d routes; delete routes that nothing needs, or keep to fewer Nodes, "+
		"or use a network plugin with an overlay and set [Routes] enabled = false", capacity)
	errUnchanged = errors.New("the cloud accepted the update, but the table does not show it")
)

// change asks for a route to be in a table, or not to be.
type change struct {
	table  string
	route  api.Route
	remove bool
	// err is the outcome, once submit has returned.
	err error
}

// writer is the only one to update its table.
type writer struct {
	client         *api.Client
	table, cluster string
	gather         time.Duration
	queue          batch.Queue[change]
}

// submit returns when c has its outcome, which another caller may have brought about.
func (w *writer) submit(ctx context.Context, c *change) {
	err := w.queue.Submit(c, func() {
		select {
		case <-time.After(w.gather):
		case <-ctx.Done():
		}
		w.apply(ctx, w.take())
	})
	c.err = cmp.Or(err, c.err)
}

// take returns one change for each destination. Deletions come first, since they make room.
func (w *writer) take() []*change {
	var deletions, others []*change
	taken := map[string]bool{}
	for _, c := range w.queue.Take(func(c *change) bool {
		to := c.route.Prefix().String()
		first := !taken[to]
		taken[to] = true
		return first
	}) {
		if c.remove {
			deletions = append(deletions, c)
		} else {
			others = append(others, c)
		}
	}
	return append(deletions, others...)
}

// apply reads before it writes, because the cloud changes and deletes by destination whoever owns the
// route, and after, because no error code tells a duplicate or a lost reply from a failure.
func (w *writer) apply(ctx context.Context, batch []*change) {
	before, err := w.client.RouteTable(ctx, w.table)
	if err != nil {
		for _, c := range batch {
			c.err = err
		}
		return
	}
	edits, sent := w.plan(before, batch)
	if len(sent) == 0 {
		return
	}
	err = w.client.EditRoutes(ctx, w.table, edits)
	if len(sent) > 1 && cloud.Is(err, cloud.Invalid, cloud.Conflict, cloud.Quota, cloud.NotFound) {
		// The refusal does not say which route is at fault.
		w.apply(ctx, sent[:len(sent)/2])
		w.apply(ctx, sent[len(sent)/2:])
		return
	}
	after, unread := w.client.RouteTable(ctx, w.table)
	for _, c := range sent {
		switch {
		case unread != nil:
			c.err = err
		case w.has(after, c.route) == c.remove:
			c.err = cmp.Or(err, errUnchanged)
		}
	}
}

func routeLike(t api.RouteTable, route api.Route) (api.Route, bool) {
	to := route.Prefix()
	if i := slices.IndexFunc(t.Routes, func(other api.Route) bool { return other.Prefix() == to }); i >= 0 {
		return t.Routes[i], true
	}
	return api.Route{}, false
}

// has reports whether the table holds the route as ours and with that next hop.
func (w *writer) has(t api.RouteTable, route api.Route) bool {
	present, _ := routeLike(t, route)
	return owns(w.cluster, present) && present.NextHop == route.NextHop
}

// plan returns the update and the changes in it. The other changes are either in effect or refused.
func (w *writer) plan(t api.RouteTable, batch []*change) (edits api.RouteEdits, sent []*change) {
	room := capacity
	for _, route := range t.Routes {
		if route.Type != api.RouteLocal {
			room--
		}
	}
	for _, c := range batch {
		switch present, exists := routeLike(t, c.route); {
		case w.has(t, c.route) != c.remove:
			continue
		case c.remove:
			edits.Del = append(edits.Del, present)
			room++
		case owns(w.cluster, present):
			edits.Mod = append(edits.Mod, c.route)
		case exists:
			c.err = foreign(present)
			continue
		case room <= 0:
			c.err = errFull
			continue
		default:
			edits.Add = append(edits.Add, c.route)
			room--
		}
		sent = append(sent, c)
	}
	return edits, sent
}

func foreign(route api.Route) error {
	if route.Type == api.RouteLocal {
		return fmt.Errorf("%s is a range of the VPC itself; choose a --cluster-cidr that overlaps no subnet", route.Destination)
	}
	whose := "is not this cluster's"
	if _, cluster := cloud.ParseRouteMark(route.Description); cluster != "" && route.Type == api.RouteToServer {
		whose = "belongs to cluster " + cluster
	}
	return fmt.Errorf("the route to %s through %s %s %s, so it is left alone; delete it, or give this cluster another pod range",
		route.Destination, route.Type, route.NextHop, whose)
}
