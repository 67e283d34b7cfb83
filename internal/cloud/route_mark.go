package cloud

import "regexp"

// longestRouteDescription is the limit of Huawei Cloud's API.
const longestRouteDescription = 255

// RouteMark is the description of a pod route, which every later release must read. The cluster id alone decides
// ownership. The Node's name is truncated to make room for the user's note.
func RouteMark(cluster, node, note string) string {
	if note != "" {
		note = " " + note
	}
	mark := markPrefix + " cluster=" + cluster + " node=" + node
	return mark[:min(len(mark), longestRouteDescription-len(note))] + note
}

var routeMarkPattern = regexp.MustCompile(`(?:^|\s)(` + markPrefix + ` cluster=(` + idPattern + `) node=\S+)`)

// ParseRouteMark returns the mark in a description and its cluster id, or empty strings.
func ParseRouteMark(description string) (mark, cluster string) {
	m := routeMarkPattern.FindStringSubmatch(description)
	if m == nil {
		return "", ""
	}
	return m[1], m[2]
}
