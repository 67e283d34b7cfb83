package huawei_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func TestAfterAChangeOfTheClusterIDTheOldSecurityGroupCanGo(t *testing.T) {
	c := tighten(rig.New(t))
	s := c.Service("web")
	s.Converge()
	old := c.managed()[0]
	c.ClusterID = "prod"
	c.Restart()
	s.Converge()

	for _, server := range c.Cloud.State().Servers {
		if nic := server.NICs[0]; slices.Contains(nic.SecurityGroupIDs, old.ID) {
			groups, err := json.Marshal(slices.DeleteFunc(nic.SecurityGroupIDs, func(id string) bool { return id == old.ID }))
			require.NoError(t, err)
			c.Console(http.MethodPut, "/v2.0/ports/"+nic.ID, "port", `{"security_groups":`+string(groups)+`}`)
		}
	}
	c.Console(http.MethodDelete, "/v3/{p}/vpc/security-groups/"+old.ID, "", "")
	c.inside().Reaches(traffic.HTTP, s.At(80), "a-1", "a-2")
}
