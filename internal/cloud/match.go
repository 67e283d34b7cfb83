package cloud

import (
	"fmt"
	"strings"
)

const (
	// MatchAnnotation holds a Node's [Match], unless its providerID and its system UUID both name the server.
	MatchAnnotation = "hawser.io/match"
	// ServerIDAnnotation holds the id of the server that a person says the Node is.
	ServerIDAnnotation = "hawser.io/server-id"
)

const matchFormat = "server=%s uuid=%s"

// Match records which server a machine was found to be. The machine's system UUID shows whether it is still the same one.
type Match struct {
	ServerID, SystemUUID string
}

// String is the value of [MatchAnnotation]. Every later release must read it.
func (m Match) String() string { return fmt.Sprintf(matchFormat, m.ServerID, m.SystemUUID) }

// ParseMatch returns the zero Match for a text that is none.
func ParseMatch(text string) Match {
	if text == "" {
		return Match{}
	}
	var m Match
	_, err := fmt.Sscanf(strings.ToLower(text), matchFormat, &m.ServerID, &m.SystemUUID)
	if err != nil {
		return Match{}
	}
	return m
}

// HomeNetwork is the virtual network that the cloud-config gives for the cluster.
type HomeNetwork struct {
	// Setting is the key with its value, for messages. It is empty if no key names the network itself.
	Setting string
	// ID is empty if the cloud-config gives no network, or one that does not exist.
	ID string
}
