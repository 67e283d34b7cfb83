package oci_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/common/auth"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/oci"
)

type dispatcher func(*http.Request) (*http.Response, error)

func (d dispatcher) Do(r *http.Request) (*http.Response, error) { return d(r) }

func (f *fixture) readNode() error {
	_, err := f.compute.GetInstance(f.t.Context(), core.GetInstanceRequest{InstanceId: &f.nodes[0].ID})
	return err
}

func TestSignatures(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		f.SetClockSkew(4 * time.Minute)
		require.NoError(t, f.readNode())
		f.SetClockSkew(-6 * time.Minute)
		f.refused(f.readNode(), 401, "NotAuthenticated")
		f.SetClockSkew(0)

		for _, tamper := range []func(*http.Request){
			func(r *http.Request) { r.URL.RawQuery = "limit=1" },
			func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader(`{"ipAddress":"198.18.0.8"}`)) },
			func(r *http.Request) { r.Header.Del("Authorization") },
		} {
			f.vcn.HTTPClient = dispatcher(func(r *http.Request) (*http.Response, error) { tamper(r); return f.Do(r) })
			_, err := f.vcn.GetPublicIpByIpAddress(t.Context(), core.GetPublicIpByIpAddressRequest{
				GetPublicIpByIpAddressDetails: core.GetPublicIpByIpAddressDetails{IpAddress: new("198.18.0.9")},
			})
			f.refused(err, 401, "NotAuthenticated")
		}
		require.Empty(t, f.Writes(), "that POST is a read")

		second := oci.NewKey()
		f.signWith(f.apiKey(f.Fingerprint(), second.PEM))
		f.refused(f.readNode(), 401, "NotAuthenticated")
		f.AddKey(second)
		f.signWith(f.apiKey(second.Fingerprint, second.PEM))
		require.NoError(t, f.readNode())
		f.RemoveKey(second.Fingerprint)
		f.refused(f.readNode(), 401, "NotAuthenticated")
	})
}

func TestInstancePrincipal(t *testing.T) {
	run(t, oci.Options{}, func(t *testing.T, f *fixture) {
		t.Setenv("OCI_METADATA_BASE_URL", "http://metadata.test/opc/v2")
		t.Setenv("OCI_SDK_AUTH_CLIENT_REGION_URL", f.Endpoint("auth"))
		metadata := must(f.Metadata(f.nodes[0].ID))
		bare := serve(metadata, must(http.NewRequest(http.MethodGet, "http://metadata.test/opc/v2/instance/", nil)))
		defer bare.Body.Close()
		require.Equal(t, http.StatusUnauthorized, bare.StatusCode)

		f.SetSessionLifetime(time.Hour)
		f.signWith(must(auth.InstancePrincipalConfigurationProviderWithCustomClient(func(common.HTTPRequestDispatcher) (common.HTTPRequestDispatcher, error) {
			return dispatcher(func(r *http.Request) (*http.Response, error) {
				if r.URL.Host == "metadata.test" {
					return serve(metadata, r), nil
				}
				return f.Do(r)
			}), nil
		})))
		require.NoError(t, f.readNode())
		require.Equal(t, f.nodes[0].ID, f.Calls()[1].AccessKey)
		pass(2 * time.Hour)
		require.NoError(t, f.readNode())
		require.Len(t, f.Calls(), 4, "the session was renewed")
		f.RevokeSessions()
		f.refused(f.readNode(), 401, "NotAuthenticated")
	})
}

// The SDK's client for the exchange takes no transport, so this test needs a real socket.
func TestWorkloadIdentity(t *testing.T) {
	c := must(oci.New(oci.Options{}))
	defer c.Close()
	server := httptest.NewServer(c)
	defer server.Close()
	domain := c.TrustWorkload("trusted")
	credentials := func(token string) common.ConfigurationProvider {
		return must(auth.TokenExchangeConfigurationProviderFromToken(token, auth.TokenExchangeBuilder{
			DomainUrl: server.URL, ClientId: domain.ClientID, ClientSecret: domain.ClientSecret, ResType: domain.ResourceType,
			Region: c.Region(), RequestedTokenType: "urn:oci:token-type:oci-rpst", SubjectTokenType: "jwt",
		}))
	}
	_, err := credentials("other").KeyID()
	require.ErrorContains(t, err, "401")
	f := &fixture{Cloud: c, t: t, nodes: []oci.Instance{must(c.AddInstance(oci.InstanceSpec{Name: "node"}))}}
	f.signWith(credentials("trusted"))
	require.NoError(t, f.readNode())
}
