package huawei_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/servers"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
)

const withoutKeys = "access-key=\nsecret-key="

func useAgency(r *rig.Rig, options sim.MetadataOptions) *sim.Metadata {
	metadata := r.Cloud.OpenMetadata(options)
	r.Configure(withoutKeys, "auth-method=agency", "metadata-url="+metadata.URL)
	return metadata
}

func useOIDC(r *rig.Rig, token string) {
	path := filepath.Join(r.T.TempDir(), "token")
	require.NoError(r.T, os.WriteFile(path, []byte(token+"\n"), 0o600))
	r.Cloud.TrustIDTokens("cluster", token)
	r.Configure(withoutKeys, "auth-method=oidc", "idp-id=cluster", "id-token-file="+path)
}

func usePassword(r *rig.Rig, password string) {
	r.Cloud.SetPassword("rancher", password)
	r.Configure(withoutKeys, "project-id=", "auth-url="+r.Cloud.Endpoint("iam")+":443/v3/",
		"username=rancher", "password='"+password+"'", "domain-name="+sim.Account)
}

// useOwnKey returns to the cloud's first key, with which the rig cleans up.
func useOwnKey(r *rig.Rig) {
	r.Cloud.SetClockSkew(0)
	r.Configure()
}

func refusedCalls(r *rig.Rig) []sim.Call {
	return slices.DeleteFunc(r.Cloud.Calls(), func(call sim.Call) bool { return call.Status != http.StatusUnauthorized })
}

// signer makes a call and returns the key that signed it.
func signer(r *rig.Rig) string {
	_, err := r.API.Subnets(r.T.Context())
	require.NoError(r.T, err)
	calls := slices.DeleteFunc(r.Cloud.Calls(), func(call sim.Call) bool { return call.AccessKey == "" })
	return calls[len(calls)-1].AccessKey
}

// age moves the cloud's clock on to a time, in steps that a signature's date tolerates.
func age(r *rig.Rig, from, to time.Duration) {
	for from < to {
		from = min(from+10*time.Minute, to)
		r.Cloud.SetClockSkew(from)
		signer(r)
	}
}

func keepsSyncing(s *rig.Service) {
	s.AddPort("TCP", 80+int32(len(s.Spec.Ports))).Converge()
	s.Listener(79 + len(s.Spec.Ports))
	s.Serves("node-1", "node-2", "node-3")
}

func TestServiceSyncsAcrossTheEndOfATemporaryKey(t *testing.T) {
	for name, use := range map[string]func(*rig.Rig){
		"agency":                func(r *rig.Rig) { r.T.Cleanup(useAgency(r, sim.MetadataOptions{}).Close) },
		"agency without tokens": func(r *rig.Rig) { r.T.Cleanup(useAgency(r, sim.MetadataOptions{NoTokens: true}).Close) },
		"password":              func(r *rig.Rig) { usePassword(r, `pä ss"\#1`) },
		"OIDC with a rotated token": func(r *rig.Rig) {
			useOIDC(r, "first")
			signer(r)
			require.NoError(r.T, os.WriteFile(r.Config.TokenFile, []byte("second"), 0o600))
			r.Cloud.TrustIDTokens("cluster", "second")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			use(r)
			defer useOwnKey(r)
			s := r.Service("web")
			s.Converge()
			first := signer(r)
			require.NotEqual(t, r.Cloud.AccessKey(), first)

			age(r, 0, 53*time.Minute)
			poll.Until(t, "a renewal ahead of the end", func() error {
				if signer(r) == first {
					return assert.AnError
				}
				return nil
			})
			age(r, 53*time.Minute, 65*time.Minute)
			keepsSyncing(s)
			assert.Empty(t, refusedCalls(r))
		})
	}
}

func TestOldKeyServesWhileIAMIsDown(t *testing.T) {
	r := rig.New(t)
	useOIDC(r, "token")
	defer useOwnKey(r)
	s := r.Service("web")
	s.Converge()
	r.Cloud.Inject(sim.Fault{Service: "iam"})
	age(r, 0, 53*time.Minute)
	keepsSyncing(s)
}

func TestServiceSyncsAcrossARotatedKey(t *testing.T) {
	r := rig.New(t)
	defer useOwnKey(r)
	s := r.Service("web")
	s.Converge()
	for _, key := range []sim.Key{{Access: "TEMPORARY", Secret: "s1", Token: "t+/=="}, {Access: "PERMANENT", Secret: "s2"}} {
		r.Cloud.AddKey(key)
		rotated := config.Credentials{AccessKey: config.NewSecret(key.Access), SecretKey: config.NewSecret(key.Secret), SecurityToken: config.NewSecret(key.Token)}
		require.NoError(t, r.API.NewValidator(rotated)(t.Context()))
		keepsSyncing(s)
		assert.Equal(t, key.Access, signer(r))
	}
}

func TestKeysAndProjectComeFromTheEnvironmentAndIAM(t *testing.T) {
	r := rig.New(t)
	t.Setenv("HUAWEICLOUD_SDK_AK", r.Cloud.AccessKey())
	t.Setenv("HUAWEICLOUD_SDK_SK", r.Cloud.SecretKey())
	r.Configure(withoutKeys, "project-id=", "iam-endpoint=iam."+r.Cloud.Domain())
	r.Service("web").Converge()
	assert.Equal(t, "ListProjects", r.Cloud.Calls()[0].Operation)
}

func TestWrongSecretNeverLocksTheKey(t *testing.T) {
	r := rig.New(t, func(o *sim.Options) { o.Second, o.Latency = time.Second, 5*time.Millisecond })
	right := r.Config.Credentials
	r.Configure("secret-key=wrong")
	var all sync.WaitGroup
	for range 64 {
		all.Go(func() {
			_, err := r.API.Subnets(t.Context())
			assert.True(t, cloud.Is(err, cloud.Unauthenticated), err)
			assert.ErrorContains(t, err, "check access-key and secret-key")
		})
	}
	all.Wait()
	assert.False(t, r.Cloud.Locked(r.Cloud.AccessKey()))
	assert.Len(t, refusedCalls(r), 1)
	require.NoError(t, r.API.NewValidator(right)(t.Context()))
	assert.Equal(t, r.Cloud.AccessKey(), signer(r))
}

func TestWrongClockIsNamedAndThenAllowedFor(t *testing.T) {
	r := rig.New(t)
	defer useOwnKey(r)
	r.Cloud.SetClockSkew(-2 * time.Hour)
	_, err := r.API.Subnets(t.Context())
	require.ErrorContains(t, err, "the clock is wrong, not the key: the call was dated 2h0m0s away")
	r.Service("web").Converge()
	assert.Len(t, refusedCalls(r), 1)
}

func TestFailedLoginNamesTheRemedyAndNoSecret(t *testing.T) {
	const secret = `sec<ret`
	echo := func(r *rig.Rig) {
		r.Cloud.Inject(sim.Fault{Service: "iam", Status: http.StatusUnauthorized, Message: secret + ` in {"x":"sec\u003cret"}`})
	}
	for want, use := range map[string]func(*rig.Rig){
		"check username, password": func(r *rig.Rig) { usePassword(r, secret); echo(r) },
		"check idp-id":             func(r *rig.Rig) { useOIDC(r, secret); echo(r) },
		"id-token-file cannot be read": func(r *rig.Rig) {
			useOIDC(r, secret)
			require.NoError(t, os.Remove(r.Config.TokenFile))
		},
		"needs an IAM agency": func(r *rig.Rig) { r.T.Cleanup(useAgency(r, sim.MetadataOptions{NoAgency: true}).Close) },
	} {
		r := rig.New(t)
		use(r)
		_, err := r.API.Subnets(t.Context())
		require.ErrorContains(t, err, want)
		assert.True(t, cloud.Is(err, cloud.Unauthenticated), err)
		assert.NotRegexp(t, `sec(<|\\u003c)ret`, err.Error())
	}
}

func TestRouteThatIAMLacksSaysNothingAboutTheCall(t *testing.T) {
	r := rig.New(t)
	useOIDC(r, "token")
	r.Cloud.Inject(sim.Fault{Service: "iam", Status: http.StatusNotFound})
	_, err := r.API.Subnets(t.Context())
	assert.True(t, cloud.Is(err, cloud.OutcomeUnknown), err)
}

func TestSignatureRejectedOnOTC(t *testing.T) {
	r := rig.New(t, func(o *sim.Options) { o.Profile = sim.OTC })
	r.Cloud.RequireSignedHost("elb")
	s := r.Service("web")
	s.Converge()
	require.Empty(t, refusedCalls(r))

	defer r.Cloud.Inject(sim.Fault{Service: "elb", Status: http.StatusUnauthorized})()
	_, err := s.Repair()
	require.Error(t, err)
	assert.Regexp(t, `elb \w+: HTTP 401 .*\(request [0-9a-f]{32}\)`, err.Error())
}

func TestProviderIDOnlyFindsNoServerByName(t *testing.T) {
	r := rig.New(t)
	r.Configure("node-lookup-mode=providerID-only")
	inv := inventory.New(servers.New(r.API, r.Config))
	_, err := inv.Identify(t.Context(), cloud.Node{Name: "node-1"})
	require.ErrorIs(t, err, inventory.ErrNoServer)
	server, err := inv.Identify(t.Context(), *r.Node("node-1"))
	require.NoError(t, err)
	assert.Equal(t, "node-1", server.Name)
}
