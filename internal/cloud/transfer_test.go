package cloud

import (
	"context"
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

var (
	me      = Owner{Cluster: "here", UID: "new-uid", Namespace: "shop", Name: "web"}
	earlier = Owner{Cluster: "here", UID: "old-uid", Namespace: "shop", Name: "web"}
)

const theAddress = "192.0.2.10"

// claimCase begins as a restored Service without status, and the load balancer of its earlier self.
type claimCase struct {
	Claimant
	resource OwnedResource
}

func newClaimCase(edits ...func(*claimCase)) *claimCase {
	c := &claimCase{resource: OwnedResource{Owner: earlier, Kind: "load balancer", ID: "lb-1", Addresses: []netip.Addr{netip.MustParseAddr(theAddress)}}}
	c.Snapshot = &Snapshot{Owner: me, Service: &corev1.Service{}}
	c.OutsideUser = func(context.Context, *Snapshot, []Link) (string, error) { return "", nil }
	for _, edit := range edits {
		edit(c)
	}
	return c
}

func TestWhoMayHaveAnotherServicesLoadBalancer(t *testing.T) {
	type edits = []func(*claimCase)
	var (
		otherCluster   = func(c *claimCase) { c.resource.Owner.Cluster = "there" }
		otherNamespace = func(c *claimCase) { c.resource.Owner.Namespace = "bank" }
		laterRelease   = func(c *claimCase) { c.resource.Owner = UnknownOwner() }
		ownerLives     = func(c *claimCase) { c.NameOf = func(string) string { return c.resource.Owner.String() } }
		cleaningUp     = func(c *claimCase) { c.CleaningUp = func(string) bool { return true } }
		served         = func(c *claimCase) { c.Served = true }
		deleted        = func(c *claimCase) { c.Release = true }
		inStatus       = func(c *claimCase) {
			c.Service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: theAddress}}
		}
		inSpec         = func(c *claimCase) { c.Service.Spec.LoadBalancerIP = theAddress }
		asked          = func(c *claimCase) { c.Asked.From.V = "LB-1" }
		offered        = func(c *claimCase) { c.resource.Transfer.To = TransferDigest(me.UID) }
		offeredAway    = func(c *claimCase) { c.resource.Transfer.To = TransferDigest("another") }
		wasMine        = func(c *claimCase) { c.resource.Transfer.From = TransferDigest(me.UID) }
		offersBack     = func(c *claimCase) { c.Asked.To.V = earlier.UID }
		adoptByAddress = func(c *claimCase) { c.Adopt = &Adoption{ID: theAddress} }
		adoptCluster   = func(c *claimCase) { c.Adopt = &Adoption{Cluster: "there"} }
		usedOutside    = func(c *claimCase) {
			c.OutsideUser = func(context.Context, *Snapshot, []Link) (string, error) { return "its member is a stranger", nil }
		}
	)
	const consent, adopt = "`kubectl annotate service web -n bank hawser.io/transfer-to=new-uid`", "`hawser adopt web -n shop --id lb-1`"
	for name, test := range map[string]struct {
		edits   edits
		want    Outcome
		message string
	}{
		"a restored Service":                          {nil, ClaimGranted, ""},
		"a restored Service that has another":         {edits{served}, ClaimUnrelated, ""},
		"a restored Service that is being deleted":    {edits{deleted}, ClaimUnrelated, ""},
		"a new Service while the old one is released": {edits{cleaningUp}, ClaimUnrelated, ""},
		"a clone":                                      {edits{usedOutside}, ClaimRefused, "its member is a stranger"},
		"a clone with consent":                         {edits{usedOutside, offered}, ClaimGranted, ""},
		"the same name in another cluster":             {edits{otherCluster}, ClaimUnrelated, ""},
		"another cluster's address in the status":      {edits{otherCluster, inStatus}, ClaimRefused, adopt},
		"a reused address in the status":               {edits{otherNamespace, ownerLives, inStatus}, ClaimUnrelated, ""},
		"another namespace's address in the spec":      {edits{otherNamespace, ownerLives, inSpec}, ClaimRefused, consent},
		"the same, for a Service that has another":     {edits{otherNamespace, ownerLives, inSpec, served}, ClaimUnrelated, ""},
		"another namespace's orphan":                   {edits{otherNamespace, asked}, ClaimRefused, adopt},
		"consent, and a request":                       {edits{otherNamespace, ownerLives, asked, offered}, ClaimGranted, ""},
		"consent, and the request of a served Service": {edits{otherCluster, asked, offered, served}, ClaimGranted, ""},
		"consent without a request":                    {edits{otherNamespace, ownerLives, offered}, ClaimUnrelated, ""},
		"consent for another Service":                  {edits{otherNamespace, ownerLives, asked, offeredAway}, ClaimRefused, consent},
		"adoption by address":                          {edits{otherNamespace, ownerLives, adoptByAddress, served}, ClaimGranted, ""},
		"adoption of a cluster":                        {edits{otherCluster, adoptCluster}, ClaimGranted, ""},
		"adoption of a cluster, under another name":    {edits{otherCluster, otherNamespace, adoptCluster}, ClaimUnrelated, ""},
		"adoption from a later release":                {edits{laterRelease, inStatus, adoptByAddress}, ClaimRefused, "run that release again"},
		"the former owner":                             {edits{otherCluster, wasMine, inStatus}, ClaimLost, "was transferred to the Service shop/web of the cluster there"},
		"the former owner, with the same cluster id":   {edits{wasMine}, ClaimLost, adopt},
		"the former owner, being deleted":              {edits{otherCluster, wasMine, deleted}, ClaimLost, ""},
		"adoption, while it offers it to the owner":    {edits{otherCluster, adoptByAddress, offersBack}, ClaimRefused, "offer it to the Service shop/web"},
		"the former owner, with consent":               {edits{otherCluster, wasMine, inStatus, offered}, ClaimGranted, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClaimCase(test.edits...)
			claim, err := c.Claim(t.Context(), c.resource, nil)
			require.NoError(t, err)
			require.Equal(t, test.want, claim.Outcome)
			if test.message == "" {
				require.Empty(t, claim.Problems)
				return
			}
			require.Len(t, claim.Problems, 1)
			require.True(t, claim.Problems[0].Blocking)
			require.Contains(t, claim.Problems[0].Message, test.message)
		})
	}
}

func TestNothingIsTakenOverWhileServersCannotBeListed(t *testing.T) {
	c, outage := newClaimCase(), errors.New("outage")
	c.OutsideUser = func(context.Context, *Snapshot, []Link) (string, error) { return "", outage }
	_, err := c.Claim(t.Context(), c.resource, nil)
	require.ErrorIs(t, err, outage)
}

func TestTransferNotesKeepTheirFormat(t *testing.T) {
	const uid = "0B5A4C1E-7d2f-4e55-9a01-3c6d8e9f0a12"
	require.Equal(t, "527f0e0f", TransferDigest(uid))
	notes := Transfer{From: "0123abcd", To: "89ef4567"}
	require.Equal(t, "from=0123abcd to=89ef4567", notes.String())
	text := me.Mark() + " keep=eip " + notes.String()
	require.Equal(t, notes, ParseTransfer(text))
	owner, _ := OwnerOf(text)
	require.Equal(t, me, owner)
	require.Zero(t, ParseTransfer(me.Mark()+" moved from=staging goto=0123abcd"))
}
