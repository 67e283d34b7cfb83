package cloud

import "regexp"

// longestRouteDescription is the limit of Huawei Cloud's API.
const longestRouteDescription = 255

// RouteMark is the description of a pod route. The cluster id alone decides ownership. Like the marks of
// an [Owner], every later release must read it. A note follows it whole, and the Node's name is cut to make room.
func RouteMark(cluster, node, note string) string {
	if note != "" {
		note = " " + note
	}
	mark := markPrefix + " cluster=" + cluster + " node=" + node
	return mark[:min(len(mark), longestRouteDescription-len(note))] + note
}

var routeMarkPattern = regexp.MustCompile(`(?:^|\s)(` + markPrefix + ` cluster=(` + idPattern + `) node=\S+)`)

// ParseRouteMark finds the mark in a description, which may hold a note too, and the cluster id in
// the mark. Both are empty if there is none.
func ParseRouteMark(description string) (mark, cluster string) {
	m := routeMarkPattern.FindStringSubmatch(description)
	if m == nil {
		return "", ""
	}
	return m[1], m[2]
}
