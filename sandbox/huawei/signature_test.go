package huawei

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

// The request and its hash are the example in Huawei Cloud's API Request Signing Guide.
func TestCanonicalRequestMatchesThePublishedVector(t *testing.T) {
	r := httptest.NewRequest(http.MethodGet,
		"https://service.region.example.com/v1/77b6a44cba5143ab91d13ab9a8ff44fd/vpcs?limit=2&marker=13551d6b-755d-4757-b956-536f674975c0", nil)
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("X-Sdk-Date", "20191115T033655Z")
	canonical := canonicalRequest(r, nil, []string{"content-type", "host", "x-sdk-date"})
	require.Equal(t, "b25362e603ee30f4f25e7858e8a7160fd36e803bb2dfe206278659d71a9bcd7a", hexHash([]byte(canonical)))
}

func TestBothSpellingsOfAnEmptyValueSignAlike(t *testing.T) {
	for _, query := range []string{"port_id&b=2&b=1", "b=1&port_id=&b=2"} {
		r := httptest.NewRequest(http.MethodGet, "/ports?"+query, nil)
		require.Contains(t, canonicalRequest(r, nil, nil), "\n/ports/\nb=1&b=2&port_id=\n")
	}
}
