package routes

import (
	"regexp"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// An address pair has no field for a mark. So the routes to a server record that Hawser added the pair,
// as "pair=<port id>" after their own mark. The record is written before the pair is added, and deleted after the
// pair is removed, so a crash between the two writes loses nothing. It names the port, because a person can
// point the route at another server and leave the description as it is.
var pairRecord = regexp.MustCompile(` node=\S+ pair=([0-9A-Za-z-]+)(?:\s|$)`)

// recordedPort returns the id of the port to which Hawser added the address pair, if the route records one.
func recordedPort(route api.Route) string {
	m := pairRecord.FindStringSubmatch(route.Description)
	if m == nil {
		return ""
	}
	return m[1]
}

// describe returns the description of a Node's route. The port is empty unless Hawser added its address pair.
func describe(cluster, node, port string) string {
	if port == "" {
		return cloud.RouteMark(cluster, node, "")
	}
	return cloud.RouteMark(cluster, node, "pair="+port)
}

func owns(cluster string, route api.Route) bool {
	mark, marked := cloud.ParseRouteMark(route.Description)
	// The mark of a later release counts before ours.
	beside, _ := cloud.OwnerOf(strings.Replace(route.Description, mark, "", 1))
	return marked == cluster && !beside.Unknown() && route.Type == api.RouteToServer && route.Prefix().IsValid()
}
