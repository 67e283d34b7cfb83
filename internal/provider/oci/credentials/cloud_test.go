package credentials

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/rotation"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/oci/config"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
)

// These tests run against the simulated cloud, which verifies signatures and tokens with code of its own.

// rig is a simulated cloud with one instance. It carries requests in memory, so no name is ever resolved.
type rig struct {
	*sim.Cloud
	t   *testing.T
	ctx context.Context
	log fmt.Stringer

	path   string
	config *config.Config
	signer *Signer
}

func newRig(t *testing.T) *rig {
	c, err := sim.New(sim.Options{})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	instance, err := c.AddInstance(sim.InstanceSpec{Name: "control"})
	require.NoError(t, err)
	handler, err := c.Metadata(instance.ID)
	require.NoError(t, err)
	metadata := httptest.NewServer(handler)
	t.Cleanup(metadata.Close)
	t.Setenv("OCI_METADATA_BASE_URL", metadata.URL+"/opc/v2")
	t.Setenv("OCI_REGION_METADATA", c.RegionMetadata())
	r := &rig{Cloud: c, t: t, path: filepath.Join(t.TempDir(), "cloud-provider.yaml")}
	r.ctx, r.log = logged(t)
	return r
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	received := httptest.NewRequestWithContext(request.Context(), request.Method, request.URL.RequestURI(), request.Body)
	received.Host, received.Header, received.ContentLength = request.URL.Host, request.Header.Clone(), request.ContentLength
	w := httptest.NewRecorder()
	r.ServeHTTP(w, received)
	return w.Result(), nil
}

// write replaces the file at once, as the kubelet does.
func (r *rig) write(text string) {
	require.NoError(r.t, os.WriteFile(r.path+".new", []byte(text), 0o600))
	require.NoError(r.t, os.Rename(r.path+".new", r.path))
}

func (r *rig) start(text string) {
	r.write(text)
	var err error
	r.config, err = config.Load(r.path)
	require.NoError(r.t, err)
	require.Empty(r.t, r.config.Warnings)
	require.NoError(r.t, Locate(r.ctx, r.config))
	r.signer, err = New(r.config, r)
	require.NoError(r.t, err)
}

// call returns the reply's status, and the id of the key that signed.
func (r *rig) call(method, path, body string) (status int, keyID string) {
	request, err := http.NewRequestWithContext(r.ctx, method, r.config.Origin(config.Core)+"/20160918"+path, nil)
	require.NoError(r.t, err)
	require.NoError(r.t, r.signer.Sign(r.ctx, request, []byte(body)))
	response, err := r.RoundTrip(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	r.signer.Clock().Adjust(transport.Reply{Header: response.Header, RequestID: response.Header.Get(requestIDHeader)})
	_, keyID, _ = strings.Cut(request.Header.Get("Authorization"), `keyId="`)
	keyID, _, _ = strings.Cut(keyID, `"`)
	return response.StatusCode, keyID
}

func (r *rig) list() (status int, keyID string) {
	return r.call(http.MethodGet, "/instances?displayName=a%20b%2Fc&compartmentId="+r.config.Compartment, "")
}

func (r *rig) status() int {
	status, _ := r.list()
	return status
}

func (r *rig) workload(asInstance bool) string {
	tokenPath := filepath.Join(r.t.TempDir(), "token")
	require.NoError(r.t, os.WriteFile(tokenPath, []byte("pod-token\n"), 0o600))
	w := r.TrustWorkload("pod-token")
	for name, value := range map[string]string{
		"DOMAIN_URL": w.DomainURL, "RESOURCE_TYPE": w.ResourceType, "CLIENT_ID": w.ClientID, "CLIENT_SECRET": w.ClientSecret,
		"TOKEN_PATH": tokenPath, "USE_INSTANCE_PRINCIPAL_FOR_TOKEN_EXCHANGE": fmt.Sprint(asInstance),
	} {
		r.t.Setenv(config.WorkloadPrefix+name, value)
	}
	return "useWorkloadIdentity: true"
}

const asInstance = "useInstancePrincipals: true"

var sessionModes = map[string]func(*rig) string{
	"instance principal":            func(*rig) string { return asInstance },
	"workload with a client secret": func(r *rig) string { return r.workload(false) },
	"workload on an instance":       func(r *rig) string { return r.workload(true) },
}

func (r *rig) requireReadsAndWrites() {
	require.Equal(r.t, http.StatusOK, r.status())
	status, _ := r.call(http.MethodPost, "/networkSecurityGroups",
		fmt.Sprintf(`{"compartmentId": %q, "vcnId": %q, "displayName": "Zürich"}`, r.CompartmentID(), r.DefaultVCN().ID))
	require.Equal(r.t, http.StatusOK, status)
}

func TestAPIKeySignsReadsAndWrites(t *testing.T) {
	r := newRig(t)
	r.start(r.Config(sim.ConfigOptions{}))
	r.requireReadsAndWrites()
	assert.Equal(t, "API key of user "+r.UserID(), r.signer.Describe())

	r.RemoveKey(r.Fingerprint())
	assert.Equal(t, http.StatusUnauthorized, r.status())
	assert.Contains(t, r.signer.Refused(), "auth.fingerprint")
}

func TestRevokedSessionIsReplaced(t *testing.T) {
	for name, file := range sessionModes {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.start(file(r))
			assert.Equal(t, []string{r.Region(), r.CompartmentID()}, []string{r.config.Region, r.config.Compartment})
			r.requireReadsAndWrites()

			r.RevokeSessions()
			status, revoked := r.list()
			require.Equal(t, http.StatusUnauthorized, status)
			remedy := r.signer.Refused()
			require.Equal(t, http.StatusOK, r.status())

			said := fmt.Sprintf("%s %s %s %+v", r.log, remedy, r.signer.Describe(), r.config.Effective())
			for _, secret := range []string{strings.TrimPrefix(revoked, sessionPrefix), "pod-token", r.TrustWorkload("").ClientSecret, "PRIVATE KEY"} {
				assert.NotContains(t, said, secret)
			}
		})
	}
}

func TestNoCallFailsWhileASessionIsRenewed(t *testing.T) {
	r := newRig(t)
	r.SetSessionLifetime(5 * time.Second)
	r.start(asInstance)
	_, first := r.list()
	poll.UntilTrue(t, "a second token", func() bool {
		status, keyID := r.list()
		require.Equal(t, http.StatusOK, status)
		return keyID != first
	})
}

func TestAWrongClockIsCorrected(t *testing.T) {
	r := newRig(t)
	r.SetClockSkew(time.Hour)
	r.start(r.Config(sim.ConfigOptions{}))
	assert.Equal(t, []int{http.StatusUnauthorized, http.StatusOK}, []int{r.status(), r.status()})

	r.start(asInstance)
	_, err := sign(r.ctx, r.signer)
	requireFailure(t, err, cloud.Unauthenticated, "this machine's clock")
	poll.UntilTrue(t, "a token", func() bool {
		_, err := sign(r.ctx, r.signer)
		return err == nil
	})
	assert.Equal(t, http.StatusOK, r.status())
}

func TestWrongClientSecretIsNamedAndNotShown(t *testing.T) {
	r := newRig(t)
	file := r.workload(false)
	t.Setenv(config.WorkloadPrefix+"CLIENT_SECRET", "hunter2")
	r.start(file)
	_, err := sign(r.ctx, r.signer)
	requireFailure(t, err, cloud.Unauthenticated, "OCI_WORKLOAD_IDENTITY_CLIENT_SECRET")
	assert.NotContains(t, fmt.Sprint(err, r.log), "hunter2")
}

func TestRotationNeedsNoRestart(t *testing.T) {
	r := newRig(t)
	withKey := func(pem, fingerprint string) string {
		return fmt.Sprintf("auth: {tenancy: %s, user: %s, fingerprint: %q, key: %q}\n", r.TenancyID(), r.UserID(), fingerprint, pem)
	}
	r.start(withKey(r.KeyPEM(), r.Fingerprint()))
	ctx, cancel := context.WithCancel(r.ctx)
	var following sync.WaitGroup
	adopt := func(credentials config.Credentials) rotation.Validator {
		return func(context.Context) error {
			candidate, err := r.signer.Candidate(credentials)
			if err == nil {
				r.signer.Adopt(candidate)
			}
			return err
		}
	}
	following.Go(func() { Follow(ctx, r.path, r.config, adopt) })
	defer following.Wait()
	defer cancel()
	logs := func(text string) {
		poll.UntilTrue(t, text, func() bool { return strings.Contains(r.log.String(), text) })
	}

	next := sim.NewKey()
	r.write(withKey(next.PEM[:900], next.Fingerprint))
	logs("the last credentials stay in use")
	require.Equal(t, http.StatusOK, r.status())

	r.AddKey(next)
	r.RemoveKey(r.Fingerprint())
	r.write(withKey(next.PEM, next.Fingerprint))
	logs("Reloaded the credentials")
	require.Equal(t, http.StatusOK, r.status())

	r.RemoveKey(next.Fingerprint)
	r.write(asInstance + "\nvcn: " + r.DefaultVCN().ID)
	poll.UntilTrue(t, "the reload", func() bool { return strings.Contains(r.log.String(), `method="instance principal"`) })
	require.Equal(t, http.StatusOK, r.status())
	assert.Equal(t, "instance principal", r.signer.Describe())
	assert.Contains(t, r.log.String(), `keys=["vcn"]`, "what came from the metadata is no change")
	assert.NotContains(t, r.log.String(), strings.Split(next.PEM, "\n")[2])
}
