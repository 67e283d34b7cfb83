package config

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/setting"
)

// OpenSSL made the two files in testdata from one key that nothing else uses, and gave its fingerprint.
const (
	passphrase  = "hunter2 #x"
	fingerprint = "5e:a1:ba:70:66:cd:7f:06:f9:32:59:41:1c:75:8c:83"
)

func encryptedKey(form string) string {
	data, err := os.ReadFile("testdata/" + form + ".pem")
	if err != nil {
		panic(err)
	}
	return string(data)
}

var plainKey = sync.OnceValue(func() string {
	key := parseKey(encryptedKey("pkcs8"), []byte(passphrase))
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
})

const user = "auth:\n  region: us-phoenix-1\n  tenancy: ocid1.tenancy.oc1..t\n  user: ocid1.user.oc1..u\n  fingerprint: " + fingerprint + "\n"

// withKey ends inside the block auth.
func withKey(key string) string {
	return user + "  key: |\n    " + strings.ReplaceAll(strings.TrimSpace(key), "\n", "\n    ") + "\n"
}

const instance = "useInstancePrincipals: true\n"

func full() string {
	return withKey(plainKey()) + `compartment: ocid1.compartment.oc1..c
vcn: ocid1.vcn.oc1.phx.v
useInstancePrincipals: false
loadBalancer:
  subnet1: ocid1.subnet.oc1.phx.one
  subnet2: ocid1.subnet.oc1.phx.two
  securityListManagementMode: Frontend
  nlbSecurityListManagementMode: Backend
  securityLists:
    ocid1.subnet.oc1.phx.one: ocid1.securitylist.oc1.phx.l
tags:
  loadBalancer:
    freeform: {Team: web, build: 007}
    defined:
      Finance: {CostCenter: 42, billed: true}
  blockVolume:
    freeform: {Team: storage}
`
}

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse([]byte(text))
	require.NoError(t, err)
	return c
}

func TestEveryKeyIsRead(t *testing.T) {
	t.Setenv("LOAD_BALANCER_PREFIX", "prod-")
	t.Setenv("CLUSTER_IP_FAMILY", "ipv6")
	t.Setenv("OCI_DEFAULT_CERTS_PATH", "/etc/ca.pem")
	c := parse(t, full())
	assert.Empty(t, c.Warnings)
	assert.True(t, c.Credentials == Credentials{
		Method: APIKey, Tenancy: "ocid1.tenancy.oc1..t", User: "ocid1.user.oc1..u", Fingerprint: fingerprint, Key: cloudconfig.NewSecret(plainKey()),
	})
	c.Credentials = Credentials{}
	assert.Equal(t, &Config{
		Region: "us-phoenix-1", Domain: "oraclecloud.com", Compartment: "ocid1.compartment.oc1..c", VCN: "ocid1.vcn.oc1.phx.v",
		CAFile: "/etc/ca.pem", IPv6Only: true, MetadataURL: DefaultMetadataURL,
		LoadBalancer: LoadBalancer{
			Subnet1: "ocid1.subnet.oc1.phx.one", Subnet2: "ocid1.subnet.oc1.phx.two", Mode: ModeFrontend, NLBMode: ModeBackend, NamePrefix: "prod-",
			SecurityLists: map[string]string{"ocid1.subnet.oc1.phx.one": "ocid1.securitylist.oc1.phx.l"},
			FreeformTags:  map[string]string{"Team": "web", "build": "007"},
			DefinedTags:   map[string]map[string]string{"Finance": {"CostCenter": "42", "billed": "true"}},
		},
	}, c)
}

func TestOneLineIsEnoughOnAnInstance(t *testing.T) {
	assert.Equal(t, &Config{
		Credentials: Credentials{Method: InstancePrincipal}, MetadataURL: DefaultMetadataURL, LoadBalancer: LoadBalancer{Mode: ModeAll, NLBMode: ModeNone},
	}, parse(t, instance))
}

func TestOldSpellings(t *testing.T) {
	const old = "auth:\n  useInstancePrincipals: true\n  compartment: ocid1.tenancy.oc1..old\n  regionKey: phx\nloadBalancer:\n  disableSecurityListManagement: true\n"
	c := parse(t, old+"useInstancePrincipals: false\n")
	assert.Equal(t, []any{InstancePrincipal, "ocid1.tenancy.oc1..old", ModeNone}, []any{c.Credentials.Method, c.Compartment, c.LoadBalancer.Mode})
	assert.Empty(t, c.Warnings)

	c = parse(t, old+"  securityListManagementMode: all\ncompartment: ocid1.compartment.oc1..new\n")
	assert.Equal(t, []any{"ocid1.compartment.oc1..new", ModeAll}, []any{c.Compartment, c.LoadBalancer.Mode})
	assert.Len(t, c.Warnings, 2)
}

func TestEncryptedKeys(t *testing.T) {
	for _, form := range []string{"pkcs1", "pkcs8"} {
		file := withKey(encryptedKey(form))
		for _, spelling := range []string{"passphrase", "key_passphrase", "passphrase: stale\n  key_passphrase"} {
			assert.Empty(t, parse(t, file+"  "+spelling+": '"+passphrase+"'\n").Warnings, form)
		}
		folded := strings.Replace(file, "key: |", "key: >", 1)
		assert.Empty(t, parse(t, folded+"  passphrase: '"+passphrase+"'\n").Warnings, form)

		_, err := Parse([]byte(file))
		assert.ErrorContains(t, err, "line 6: auth.key is encrypted: set auth.passphrase")
		_, err = Parse([]byte(file + "  passphrase: " + passphrase))
		assert.ErrorContains(t, err, "cannot be decrypted: check auth.passphrase, and put it in single quotes")
	}
	assert.Empty(t, parse(t, withKey(plainKey())+"  passphrase: left from the example\n").Warnings)
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"loadBalancer: {securityListManagmentMode: None}": `"securityListManagmentMode" is ignored, and the nearest known key is loadBalancer.securityListManagementMode`,
		"subnet1: ocid1.subnet.oc1..a":                    `line 2: the unknown key "subnet1" is ignored, and the nearest known key is loadBalancer.subnet1`,
		"auth: {vcn: ocid1.vcn.oc1..a}":                   "the nearest known key is vcn",
		"rateLimiter: {rateLimitQPSRead: 20.0}":           "--cloud-api-qps",
		"metrics: {namespace: ccm, prefix: a}":            "/metrics",
		"vcn: ocid1.vcn.oc1..a\nvcn: ocid1.vcn.oc1..b":    "line 2: vcn is ignored: line 3 sets it again",
		"auth: {key: anything}":                           "auth.key is ignored: calls are signed as the instance principal",
		"loadBalancer: {securityLists: {SUBNET: LIST}}":   `the entry "SUBNET": "LIST" of loadBalancer.securityLists is ignored`,
	} {
		if warnings := parse(t, instance+text).Warnings; assert.Len(t, warnings, 1, text) {
			assert.Contains(t, warnings[0], want)
		}
	}
	other := strings.Repeat("00:", 15) + "00"
	assert.Contains(t, parse(t, strings.Replace(full(), fingerprint, other, 1)).Warnings[0], "will refuse calls: set it to "+fingerprint)
	assert.Empty(t, parse(t, instance+"regionKey: phx\nmetrics:\nrateLimiter: {}\nloadBalancer: {disabled: true, subnet1: TODO}\ntags: {common: {freeform: {a: b}}}").Warnings)
}

func TestRefusals(t *testing.T) {
	key := plainKey()
	for name, c := range map[string][2]string{
		"empty":          {"", "no credentials are given"},
		"two methods":    {instance + "useWorkloadIdentity: true", "line 2: useWorkloadIdentity and useInstancePrincipals are both true"},
		"mode":           {instance + "loadBalancer: {securityListManagementMode: Nnoe}", `invalid value "Nnoe": set it to All, Frontend, Backend or None`},
		"boolean":        {"useInstancePrincipals: ture", `invalid value "ture": set it to true or false`},
		"kind of id":     {instance + "vcn: ocid1.subnet.oc1.phx.aaaaaaaaaaaaaaaaaaaaaaaa", `"ocid1.subnet.oc1.phx.aaaaaaaaaaaaaaaaaaaaaaaa": set it to an OCID that starts with ocid1.vcn.`},
		"list":           {instance + "loadBalancer: {subnet1: [a]}", "(a block or list)"},
		"no block":       {instance + "loadBalancer: true", `line 2: loadBalancer must hold lines of the form "key: value"`},
		"nested tag":     {instance + "tags: {loadBalancer: {freeform: {a: {b: c}}}}", `the tag "a" has the invalid value`},
		"flat tags":      {instance + "tags: {loadBalancer: {defined: {a: b}}}", `the tag "a" must hold lines`},
		"metadata":       {instance + "metadataURL: localhost", "a URL that starts with http:// or https://"},
		"tab":            {"auth:\n\tregion: phx", "at or below line 2"},
		"fence":          {"```yaml\n" + instance + "```", "Markdown fence"},
		"prose":          {"hello", "the file must hold lines"},
		"CLI's file":     {"[DEFAULT]\nuser=ocid1.user.oc1..u", "a configuration of the OCI CLI"},
		"path of a key":  {user + "  key: /etc/oci/key.pem", "not its path"},
		"cut key":        {withKey(key[:500]), "damaged or cut short"},
		"damaged key":    {withKey(key[:97] + key[162:]), "is damaged"},
		"damaged cipher": {withKey(cutLine(encryptedKey("pkcs8"))) + "  passphrase: a", "cannot be decrypted"},
		"public key":     {withKey(strings.ReplaceAll(key, "PRIVATE", "PUBLIC")), "holds a public key"},
		"past the limit": {instance + strings.Repeat("\n", cloudconfig.MaxSize), "larger than 64 KiB"},
	} {
		_, err := Parse([]byte(c[0]))
		assert.ErrorContains(t, err, c[1], name)
	}
}

func cutLine(key string) string {
	lines := strings.Split(key, "\n")
	return strings.Join(append(lines[:5], lines[6:]...), "\n")
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, err := Parse([]byte("auth:\n  region: us-phonix-1\n  tenency: ocid1.tenancy.oc1..t\n  user: bob\n  fingerprint: abc\nvcn: x\n"))
	for _, want := range []string{"auth.region", "auth.tenancy is missing", `auth.user has the invalid value "bob"`, "auth.fingerprint", "auth.key is missing", "line 6: vcn", `"tenency"`} {
		assert.ErrorContains(t, err, want)
	}
}

func TestWorkloadIdentity(t *testing.T) {
	const file = "useWorkloadIdentity: true"
	_, err := Parse([]byte(file))
	for _, name := range []string{"DOMAIN_URL", "RESOURCE_TYPE", "CLIENT_ID", "CLIENT_SECRET"} {
		assert.ErrorContains(t, err, WorkloadPrefix+name+" is missing")
	}
	set := func(pairs ...string) {
		for i := 0; i < len(pairs); i += 2 {
			t.Setenv(WorkloadPrefix+pairs[i], pairs[i+1])
		}
	}
	set("DOMAIN_URL", "https://idcs.example:443/", "RESOURCE_TYPE", "k8s", "CLIENT_ID", "id", "CLIENT_SECRET", "hunter2\n")
	c := parse(t, file)
	assert.True(t, c.Credentials == Credentials{Method: WorkloadIdentity, Workload: Workload{
		DomainURL: "https://idcs.example", ResourceType: "k8s", ClientID: "id", ClientSecret: cloudconfig.NewSecret("hunter2"),
		TokenPath: podTokenPath, SubjectTokenType: "jwt", RequestedTokenType: ResourceToken,
	}})
	assert.NotContains(t, fmt.Sprintf("%v %#v", c.Effective(), c), "hunter2")

	set("USE_INSTANCE_PRINCIPAL_FOR_TOKEN_EXCHANGE", "TRUE", "TOKEN_PATH", "/t", "SUBJECT_TOKEN_TYPE", "s", "REQUESTED_TOKEN_TYPE", "r", "RPST_EXP", "60", "PUBLIC_KEY", "k")
	c = parse(t, file)
	assert.Equal(t, Workload{
		DomainURL: "https://idcs.example", ResourceType: "k8s", TokenPath: "/t", SubjectTokenType: "s", RequestedTokenType: "r", Lifetime: "60",
	}, c.Credentials.Workload)
	assert.Len(t, c.Warnings, 1)

	set("DOMAIN_URL", "http://idcs.example")
	_, err = Parse([]byte(file))
	assert.ErrorContains(t, err, "a URL that starts with https://")
}

func TestTheFileNamesTheMetadataServiceBeforeTheEnvironmentDoes(t *testing.T) {
	t.Setenv("OCI_METADATA_BASE_URL", "http://127.0.0.1:1/opc/v2/")
	assert.Equal(t, "http://127.0.0.1:1/opc/v2", parse(t, instance).MetadataURL)
	assert.Equal(t, "http://[::1]:2/opc/v2", parse(t, instance+"metadataURL: http://[::1]:2/opc/v2").MetadataURL)
}

func TestEffectiveAndDifferences(t *testing.T) {
	c := parse(t, full())
	assert.Subset(t, c.Effective(), []setting.Effective{
		{Key: "auth.key", Value: "(hidden)", Source: setting.CloudConfig},
		{Key: "endpoint.lb", Value: "https://iaas.us-phoenix-1.oraclecloud.com", Source: setting.CloudConfig},
		{Key: "tags.loadBalancer.freeform", Value: `{"Team":"web","build":"007"}`, Source: setting.CloudConfig},
	})
	edited := strings.NewReplacer("oc1..u", "oc1..other", "CostCenter: 42", "CostCenter: 43", "Frontend", "None").Replace(full())
	assert.Equal(t, []string{"loadBalancer.securityListManagementMode", "tags.loadBalancer.defined"}, c.Differences(parse(t, edited)))
}

func TestLoadNamesThePathAndItsNeighbours(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte("vcn: x"), 0o600))
	_, err := Load(path)
	assert.ErrorContains(t, err, "cloud-config "+path+": no credentials")
	_, err = Load(filepath.Join(dir, "cloud-provider.yaml"))
	assert.ErrorContains(t, err, dir+` holds "config.yaml"`)
}
