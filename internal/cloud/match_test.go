package cloud

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestTheRecordOfAMatchKeepsItsFormat(t *testing.T) {
	const stored = "server=ocid1.instance.oc1.phx.abc uuid=4c4c4544-0000-4000-8000-000000000001"
	match := Match{ServerID: "ocid1.instance.oc1.phx.abc", SystemUUID: "4c4c4544-0000-4000-8000-000000000001"}
	assert.Equal(t, stored, match.String())
	assert.Equal(t, match, ParseMatch(stored))
	assert.Equal(t, match, ParseMatch(stored+" later=field"))
	for _, damaged := range []string{"", "true", "server=a", "server= uuid=b"} {
		assert.Zero(t, ParseMatch(damaged), damaged)
	}
}

func TestIDsOfANodeIgnoreLetterCase(t *testing.T) {
	node := &corev1.Node{}
	node.Status.NodeInfo.SystemUUID = "0A1B"
	node.Annotations = map[string]string{ServerIDAnnotation: " 0A1B\n"}
	assert.Equal(t, "0a1b", NodeOf(node).SystemUUID)
	assert.Equal(t, "0a1b", NodeOf(node).ServerID)
}
