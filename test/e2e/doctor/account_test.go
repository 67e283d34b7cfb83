package doctor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
)

var accountFaults = []fault{
	{"no cloud-config", func(t *testing.T, a *harness.App) {
		diagnoses(t, a.Cluster, []string{"--cloud-config", t.TempDir() + "/absent"}, cause{"cloud-config", "does not exist"})
	}},
	{"wrong key", func(t *testing.T, a *harness.App) {
		a.Cloud.AddKey(sim.Key{Access: "ANOTHERACCESSKEY0001", Secret: "right"})
		diagnoses(t, a.Cluster, configWith(t, a.Cluster, "access-key=ANOTHERACCESSKEY0001", "secret-key=wrong"),
			cause{"credentials", "check access-key and secret-key"})
		require.False(t, a.Cloud.Locked("ANOTHERACCESSKEY0001"))
	}},
	{"wrong project", func(t *testing.T, a *harness.App) {
		diagnoses(t, a.Cluster, configWith(t, a.Cluster, "project-id=0123456789abcdef0123456789abcdef"), cause{"project", a.Cloud.ProjectID()})
	}},
	{"wrong endpoint", func(t *testing.T, a *harness.App) {
		diagnoses(t, a.Cluster, configWith(t, a.Cluster, "elb-endpoint="+a.Cloud.Endpoint("vpc")), cause{"endpoints", "APIGW.0101"})
	}},
	{"wrong ids", func(t *testing.T, a *harness.App) {
		id := a.Cloud.DefaultVPC().ID
		diagnoses(t, a.Cluster, configWith(t, a.Cluster, "[Vpc]", "subnet-id="+id, "security-group-id="+id),
			cause{"subnet", "[Vpc] subnet-id"}, cause{"security group", "[Vpc] security-group-id"})
	}},
	{"clock off", clockOff},
	{"missing IAM action to read", func(t *testing.T, a *harness.App) {
		defer a.Cloud.Deny("ListPools")()
		diagnoses(t, a.Cluster, nil, cause{"elb:pools:list", "allow elb:pools:list"})
	}},
	{"missing IAM action to write", func(t *testing.T, a *harness.App) {
		allow := a.Cloud.Deny("CreateListener")
		a.Deploy(1)
		a.Expose()
		diagnoses(t, a.Cluster, nil, cause{"PermissionMissing", "elb CreateListener: HTTP 403"})
		allow()
		a.Ready(80)
	}},
	{"full quota", func(t *testing.T, a *harness.App) {
		a.Cloud.SetQuotas(sim.Quotas{Listeners: 1})
		a.Deploy(1)
		a.Expose()
		a.Ready(80)
		a.Edit(harness.Port("TCP", 81))
		diagnoses(t, a.Cluster, nil, cause{"QuotaExceeded", "quota of 1 listeners"})
		output, _ := a.Hawser(t, "doctor")
		require.Regexp(t, `warning .* listeners: 1 of 1 are used`, output)
		a.Cloud.SetQuotas(sim.Quotas{Listeners: 100})
		a.Ready(81)
	}},
}

func clockOff(t *testing.T, a *harness.App) {
	a.Simulator.SetClockSkew(20 * time.Minute)
	defer a.Simulator.SetClockSkew(0)
	diagnoses(t, a.Cluster, nil, cause{"clock", "20 minutes"})
}
