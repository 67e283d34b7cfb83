package credentials

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/config"
)

// onInstance parses a file whose metadata service is the handler, and counts the calls to that.
func onInstance(t *testing.T, lines string, handler http.HandlerFunc) (*config.Config, *atomic.Int32) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	cfg, err := config.Parse([]byte("useInstancePrincipals: true\nmetadataURL: " + server.URL + "\n" + lines))
	require.NoError(t, err)
	return cfg, &calls
}

func TestLocateTakesOnlyWhatTheFileLacks(t *testing.T) {
	const (
		region, compartment = "auth: {region: iad}\n", "compartment: ocid1.compartment.oc1..file\n"
		newRegion           = `{"compartmentId": "ocid1.compartment.oc1..instance", "canonicalRegionName": "xx-new-1",
			"regionInfo": {"regionIdentifier": "xx-new-1", "realmDomainComponent": "realm.test"}}`
	)
	for lines, want := range map[string][]any{
		"":                   {"https://iaas.xx-new-1.realm.test", "ocid1.compartment.oc1..instance", 1},
		region:               {"https://iaas.us-ashburn-1.oraclecloud.com", "ocid1.compartment.oc1..instance", 1},
		compartment:          {"https://iaas.xx-new-1.realm.test", "ocid1.compartment.oc1..file", 1},
		region + compartment: {"https://iaas.us-ashburn-1.oraclecloud.com", "ocid1.compartment.oc1..file", 0},
	} {
		cfg, calls := onInstance(t, lines, answer(http.StatusOK, newRegion))
		require.NoError(t, Locate(t.Context(), cfg))
		assert.Equal(t, want, []any{cfg.Origin(config.Core), cfg.Compartment, int(calls.Load())})
	}
}

func TestLocateSaysWhatToSet(t *testing.T) {
	for _, handler := range []http.HandlerFunc{answer(http.StatusNotFound, ""), answer(http.StatusOK, "<html>"), answer(http.StatusOK, "{}")} {
		cfg, _ := onInstance(t, "", handler)
		requireFailure(t, Locate(t.Context(), cfg), cloud.OutcomeUnknown, "set auth.region and compartment in the cloud-config")
	}
	cfg, _ := onInstance(t, "", answer(http.StatusOK, `{"compartmentId": "c", "region": "xx-nowhere-1"}`))
	assert.ErrorContains(t, Locate(t.Context(), cfg), `the region "xx-nowhere-1" is unknown`)
}

func TestInstanceThatCannotSignSendsNothingToTheCloud(t *testing.T) {
	for want, c := range map[string]struct {
		handler http.HandlerFunc
		kind    cloud.Kind
	}{
		"this instance is in the region iad, but auth.region is us-phoenix-1": {answer(http.StatusOK, "iad"), cloud.Unauthenticated},
		"are not a certificate and its RSA key":                               {answer(http.StatusOK, "phx"), cloud.OutcomeUnknown},
		"HTTP 404; an instance principal needs":                               {answer(http.StatusNotFound, "body"), cloud.OutcomeUnknown},
	} {
		cfg, _ := onInstance(t, "auth: {region: phx}", c.handler)
		var elsewhere domain
		s, err := New(cfg, &elsewhere)
		require.NoError(t, err)
		_, err = sign(t.Context(), s)
		requireFailure(t, err, c.kind, want)
		assert.Empty(t, elsewhere.calls())
	}
}
