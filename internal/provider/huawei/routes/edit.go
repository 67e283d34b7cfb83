package routes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

var errNotShown = errors.New("the cloud accepted the update, but the table does not show it")

type failures map[netip.Prefix]error

// edit changes the route to one destination. A zero from adds it, and a zero to deletes it.
type edit struct {
	destination netip.Prefix
	from, to    api.Route
	// node is empty for a deletion.
	node string
}

// editTable makes the edits in one update. It reads the table first and skips routes that have changed, because the cloud changes and
// deletes by destination, whoever owns the route. It reads again afterwards, because no error code tells a duplicate or a lost reply from
// a failure.
func editTable(ctx context.Context, client *api.Client, tableID string, edits []edit) failures {
	before, err := client.RouteTable(ctx, tableID)
	if err != nil {
		return failAll(edits, err)
	}
	update, sent := updateFor(byDestination(before.Routes), edits)
	if len(sent) == 0 {
		return nil
	}
	failed := failures{}
	err = client.EditRoutes(ctx, tableID, update)
	if len(sent) > 1 && cloud.Is(err, cloud.Invalid, cloud.Conflict, cloud.QuotaExceeded, cloud.NotFound) {
		// The refusal does not say which route is at fault.
		maps.Copy(failed, editTable(ctx, client, tableID, sent[:len(sent)/2]))
		maps.Copy(failed, editTable(ctx, client, tableID, sent[len(sent)/2:]))
		return failed
	}
	after, unread := client.RouteTable(ctx, tableID)
	if unread != nil && err == nil {
		return nil
	}
	shown := byDestination(after.Routes)
	for _, e := range sent {
		route := shown[e.destination]
		if unread != nil || route.NextHop != e.to.NextHop || route.Description != e.to.Description {
			failed[e.destination] = cmp.Or(err, errNotShown)
		}
	}
	return failed
}

func failAll(edits []edit, err error) failures {
	failed := make(failures, len(edits))
	for _, e := range edits {
		failed[e.destination] = err
	}
	return failed
}

func updateFor(present map[netip.Prefix]api.Route, edits []edit) (update api.RouteEdits, sent []edit) {
	for _, e := range edits {
		switch {
		case present[e.destination] != e.from:
			continue
		case e.to == api.Route{}:
			update.Del = append(update.Del, e.from)
		case e.from == api.Route{}:
			update.Add = append(update.Add, e.to)
		default:
			update.Mod = append(update.Mod, e.to)
		}
		sent = append(sent, e)
	}
	return update, sent
}

func byDestination(routes []api.Route) map[netip.Prefix]api.Route {
	indexed := make(map[netip.Prefix]api.Route, len(routes))
	for _, route := range routes {
		indexed[route.Prefix()] = route
	}
	return indexed
}
