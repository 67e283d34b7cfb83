package huawei_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/test/rig"
)

func TestAnEIPThatWasBoundByHandIsNoEdit(t *testing.T) {
	for name, c := range map[string]struct{ before, after []string }{
		"no setting":        {},
		"a private one":     {before: []string{"elb.autocreate", `{"type":"inner"}`}},
		"another bandwidth": {after: []string{newEIP, `{"bandwidth_size":77}`}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web", c.before...)
			s.Converge()
			eip := addEIP(r)
			require.NoError(t, r.Cloud.BindEIP(eip.ID, s.Balancer().ID))
			s.Annotate(c.after...)
			r.Restart()
			refused(r, s, eip.Address.String())
			ready(t, s)
		})
	}
}

func TestANamedEIPThatIsNoLongerNamedIsAnEdit(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, class string) {
		s := r.Service("web", "elb.class", class)
		s.Converge()
		eip := addEIP(r)
		s.Annotate("elb.eip-id", eip.ID).Converge()
		r.Restart()
		notReady(t, s.Unannotate("elb.eip-id"), "no setting asks for a public address")
		s.Annotate("elb.eip-id", eip.ID).Converge()
	})
}

func TestAnEIPThatAServiceBroughtToAnothersLoadBalancerIsAnEdit(t *testing.T) {
	r := rig.New(t)
	for key, value := range map[string]string{"elb.eip-id": addEIP(r).ID, newEIP: `{"bandwidth_size":5,"bandwidth_name":"mine"}`} {
		s := r.Service("web", "elb.id", addBalancer(r, inSubnet(r)), key, value)
		s.Converge()
		notReady(t, s.Unannotate(key), "no setting asks for a public address")
	}
}
