package huawei_test

import (
	"sync"
	"testing"
	"time"

	nat "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/nat/v2"
	natmodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/nat/v2/model"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/huawei"
)

func TestAGatewayRefusesWritesThatOverlap(t *testing.T) {
	f := newFixture(t, huawei.Options{Latency: time.Second, ProvisionTime: time.Hour})
	client, server := nat.NewNatClient(f.sdk("nat", f.SecretKey())), must(f.AddServer(huawei.ServerSpec{Name: "a"}))
	gateway, public := must(f.AddNATGateway("g", "")), must(f.AddEIP(huawei.EIPSpec{}))
	create := func(port int32) string {
		return outcome(client.CreateNatGatewayDnatRule(&natmodel.CreateNatGatewayDnatRuleRequest{Body: &natmodel.CreateNatGatewayDnatRuleOption{
			DnatRule: &natmodel.CreateNatGatewayDnatOption{
				NatGatewayId: gateway.ID, FloatingIpId: public.ID, Protocol: "TCP", ExternalServicePort: port, InternalServicePort: port, PortId: &server.NICs[0].ID,
			},
		}}))
	}
	var outcomes [2]string
	var both sync.WaitGroup
	for i := range outcomes {
		both.Go(func() { outcomes[i] = create(int32(80 + i)) })
	}
	both.Wait()
	require.ElementsMatch(t, []string{"ok", "400 NAT.0106"}, outcomes)
	require.Equal(t, "ok", create(82), "a pending rule holds up no other")
}
