package credentials

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sim "hawser.io/hawser/sandbox/huawei"
)

const reloaded = "Reloaded the credentials"

func (c cluster) refusalsOf(key sim.Key) int {
	return len(slices.DeleteFunc(c.Cloud.Calls(), func(call sim.Call) bool {
		return call.AccessKey != key.Access || call.Status != http.StatusUnauthorized
	}))
}

func (c cluster) reloadFailed(t *testing.T) bool {
	t.Helper()
	metrics, err := c.Controller.Get(t.Context(), "/metrics")
	require.NoError(t, err)
	return strings.Contains(metrics, "\nhawser_credentials_reload_failed 1\n")
}

func TestBadKeyReloaded(t *testing.T) {
	leader := start(t)
	project := "project-id=" + leader.Cloud.ProjectID()
	leader.restartWith(t, leader.global(project, "access-key="+leader.Cloud.AccessKey(), "secret-key="+leader.Cloud.SecretKey()))
	a := leader.serve(t)
	second, err := leader.StartController(t.Context(), leader.Controller.Options)
	require.NoError(t, err)
	standby := cluster{new(*leader.Cluster), leader.dir}
	standby.Controller = second

	leader.Cloud.AddKey(firstKey)
	leader.mount(t, leader.global(project, "access-key="+firstKey.Access, "secret-key="+firstKey.Secret+"x"))
	for _, replica := range []cluster{leader, standby} {
		replica.awaitLog(t, "the last credentials stay in use; do not delete them")
		assert.True(t, replica.reloadFailed(t))
	}
	leader.keepsSyncing(t, a, 81)

	for command, want := range map[string]int{"doctor": 2, "plan": 1, "orphans": 1} {
		before := leader.refusalsOf(firstKey)
		output, code := leader.Hawser(t, command, "--cloud-config", leader.path())
		assert.Equal(t, want, code, output)
		assert.Contains(t, output, "check access-key and secret-key")
		assert.NotContains(t, output, firstKey.Secret)
		assert.Equal(t, before+1, leader.refusalsOf(firstKey), command)
	}
	assert.Equal(t, 5, leader.refusalsOf(firstKey))
	assert.False(t, leader.Cloud.Locked(firstKey.Access))
	for _, replica := range []cluster{leader, standby} {
		log, err := replica.Controller.Log()
		require.NoError(t, err)
		assert.NotContains(t, log, reloaded)
		assert.NotContains(t, log, firstKey.Secret)
	}

	// A login is a POST, and a request for a metadata token a PUT. A standby must be able to send both.
	leader.Cloud.SetPassword("hawser", "correct-horse")
	metadata := leader.Cloud.OpenMetadata(sim.MetadataOptions{})
	defer metadata.Close()
	for _, next := range []struct{ method, file string }{
		{"password", leader.global(project, "username=hawser", "password=correct-horse", "domain-name="+sim.Account)},
		{"agency", leader.global(project, "auth-method=agency", "metadata-url="+metadata.URL)},
		{"keys", leader.global(project, "access-key="+firstKey.Access, "secret-key="+firstKey.Secret)},
	} {
		leader.mount(t, next.file)
		for _, replica := range []cluster{leader, standby} {
			replica.awaitLog(t, `"`+reloaded+`" file="`+leader.path()+`" method="`+next.method+`"`)
		}
	}
	leader.Cloud.RevokeKey(leader.Cloud.AccessKey())
	leader.keepsSyncing(t, a, 82)
	assert.False(t, standby.reloadFailed(t))
}
