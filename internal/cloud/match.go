package cloud

import (
	"fmt"
	"strings"
)

const (
	// MatchAnnotation stores a Node's [Match]. It is absent if providerID and system UUID both name the server.
	MatchAnnotation = "hawser.io/match"
	// ServerIDAnnotation lets a user say which server a Node is.
	ServerIDAnnotation = "hawser.io/server-id"
)

const matchFormat = "server=%s uuid=%s"

// Match records a Node's server. SystemUUID shows whether the Node is still the same machine.
type Match struct {
	ServerID, SystemUUID string
}

// String is the value of [MatchAnnotation]. Every later release must read it.
func (m Match) String() string { return fmt.Sprintf(matchFormat, m.ServerID, m.SystemUUID) }

// ParseMatch returns the zero Match for an invalid text.
func ParseMatch(text string) Match {
	if text == "" {
		return Match{}
	}
	var m Match
	if _, err := fmt.Sscanf(strings.ToLower(text), matchFormat, &m.ServerID, &m.SystemUUID); err != nil {
		return Match{}
	}
	return m
}
