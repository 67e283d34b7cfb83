package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"golang.org/x/text/encoding/unicode"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"pgregory.net/rapid"
)

const (
	accessKey = "EXAMPLEACCESSKEY0123"
	secretKey = "ExampleSecretKey0123456789ExampleSecret0"
	minimal   = "[Global]\nregion=eu-de\naccess-key=" + accessKey + "\nsecret-key=" + secretKey + "\n"
	complete  = minimal + "cloud=otc.t-systems.com\nproject-id=p1\nenterprise-project-id=e1\nprofile=otc\nca-file=/ca.pem\n" +
		"[Vpc]\nid=v1\nsubnet-id=s1\nsecurity-group-id=g1\n"
)

// TestMain keeps a developer's own keys out of the results.
func TestMain(m *testing.M) {
	for _, name := range []string{envAccessKey, envSecretKey, envSecurityToken, envProjectID, envIdentityProvider, envTokenFile} {
		_ = os.Unsetenv(name)
	}
	os.Exit(m.Run())
}

func TestFilesAsPeopleSaveThemAgree(t *testing.T) {
	want := &Config{
		Region: "eu-de", Cloud: "otc.t-systems.com", Credentials: Credentials{Method: Keys, AccessKey: NewSecret(accessKey), SecretKey: NewSecret(secretKey)},
		ProjectID: "p1", EnterpriseProjectID: "e1", Profile: "otc", CAFile: "/ca.pem", VPCID: "v1", SubnetID: "s1", SecurityGroupID: "g1",
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(complete)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":            complete,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(complete, "\n", "\r\n"),
		"UTF-16":           utf16,
		"lone CR":          strings.ReplaceAll(complete, "\n", "\r"),
		"underscores":      strings.ReplaceAll(strings.ReplaceAll(complete, "-key", "_key"), "-id", "_id"),
		"single quotes":    strings.NewReplacer(secretKey, "'"+secretKey+"' # it's mine", "=p1", "=\t'p1'").Replace(complete),
		"no final newline": strings.TrimSpace(complete),
		"letter case":      strings.NewReplacer("[Vpc]", "[VPC]", "region=eu-de", "Region=EU-DE").Replace(complete),
		"quotes, comments": strings.NewReplacer("=p1", ` = "p1" # mine`, "=v1", "= v1 ; caf\xe9").Replace(complete),
		"repeated key":     "[Global]\nregion=eu-nl\n" + complete,
		"unused keys":      complete + "[Global]\nauth-url=junk\ninstance-version=v1\nidc=false\ninsecure=false\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Parse([]byte(text))
			require.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
}

func TestEmptyValueTakesTheDefault(t *testing.T) {
	got, err := Parse([]byte(minimal + "cloud=\nproject-id=\n"))
	require.NoError(t, err)
	assert.Equal(t, DefaultCloud, got.Cloud)
}

func TestWhatHasNoEffectIsAWarning(t *testing.T) {
	got, err := Parse([]byte(minimal + "colour=red\n" + secretKey + "\ninsecure=true\n[BlockStorage]\nbs-version=x\n"))
	require.NoError(t, err)
	assert.Equal(t, []string{
		`line 5: the unknown key "colour" is ignored`,
		`line 6: the unknown key (not shown: it could hold a key) is ignored`,
		`line 8: the unknown section "BlockStorage" is ignored`,
		"[Global] insecure is ignored: certificates are always verified; name a private CA in ca-file",
	}, got.Warnings)
}

func TestMistakesAreNamedWithoutQuotingAKey(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"UTF-16, no BOM":       {"[\x00G\x00", "line 1 has a zero byte, as UTF-16 without a BOM has"},
		"typographic quotes":   {minimal + "password = “" + secretKey + "”", "line 5 has a typographic quote"},
		"no-break space":       {minimal + "cloud\u00a0= x", "line 5 has a no-break space"},
		"joined files":         {minimal + "\ufeff[Vpc]", "line 5 has a byte order mark"},
		"empty":                {"", "region is missing"},
		"misspelt key":         {strings.Replace(minimal, "secret-key", "secretkey", 1), `secret-key is missing: set it to the secret access key (SK); line 4: the unknown key "secretkey"`},
		"doubled equals":       {minimal + "cloud==myhuaweicloud.com", `cloud has a value that starts with "="`},
		"URL as cloud":         {minimal + "cloud=https://otc.t-systems.com", `"https://otc.t-systems.com": set it to a bare domain`},
		"path as project":      {minimal + "project-id=../x", `project-id has the invalid value "../x"`},
		"plain HTTP":           {minimal + "elb-endpoint=http://elb.test", `line 5: [Global] elb-endpoint has the invalid value "http://elb.test"`},
		"endpoint with a path": {minimal + "elb-endpoint=elb.test/prefix", "set it to HOST or https://HOST"},
		"password in a URL":    {minimal + "iam-endpoint=https://me:pw@iam.test", "iam-endpoint has the invalid value (not shown"},
		"unknown profile":      {minimal + "profile=aws", `"aws": set it to one of huawei, huawei-europe`},
		"unknown ID form":      {minimal + "provider-id-format=k3s://", "set it to one of bare, huaweicloud://"},
		"not a boolean":        {minimal + "[Routes]\nenabled=maybe", `line 6: [Routes] enabled has the invalid value "maybe"`},
		"two subnets":          {minimal + "[Vpc]\nsubnet-id=a\n[LoadBalancer]\nsubnet-id=b", `is "a", but line 8: [LoadBalancer] subnet-id is "b"`},
		"bare # in a password": {"[Global]\npassword = ab#" + secretKey, "line 2 has a password with # or ;"},
		"Latin-1 password":     {"[Global]\npassword = caf\xe9", "password is not valid UTF-8"},
		"OIDC without a token": {minimal + "auth-method=oidc\nidp-id=k8s", "id-token-file is missing"},
		"YAML":                 {"[Global]\nsecret-key: " + secretKey, "line 2"},
		"open quote":           {"[Global]\nsecret-key=\"" + secretKey + "\n", "line 2 is not valid"},
		"open single quote":    {minimal + "secret-key='" + secretKey, "line 5: [Global] secret-key holds a space, a quote"},
		"space in a key":       {minimal + "secret-key=" + secretKey + " x", "secret-key holds a space"},
		"joined lines":         {minimal + "region=eu-de\\\nsecret-key=" + secretKey, "region has the invalid value (not shown"},
		"key only":             {"[Global]\nregion\n", "line 2 has a key without a value"},
		"no section":           {"\nsecret-key=" + secretKey, "line 2 comes before any section"},
		"JSON":                 {`{"Auth":{"SecretKey":"` + secretKey + `"}}`, "Auth.AccessKey is missing"},
		"broken JSON":          {"{\n\"Auth\":{\n\"SecretKey\":" + secretKey + "}}", "line 3 is not valid JSON"},
		"Markdown fence":       {"```json\n{}\n```", "line 1 is a Markdown fence"},
		"list in JSON":         {`{"Auth":{"Region":[]}}`, "line 1: Auth.Region must be a string"},
		"past the limit":       {minimal + strings.Repeat("\n", cloudconfig.MaxSize), "larger than 64 KiB"},
		"unknown escape":       {minimal + `ca-file="C:\certs"`, "line 5 is not valid"},
		"unclosed section":     {"[Global\n", "line 1 is not valid"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse([]byte(c.text))
			require.ErrorContains(t, err, c.want)
			assertDiscreet(t, err.Error())
		})
	}
}

func assertDiscreet(t assert.TestingT, text string) {
	assert.NotContains(t, strings.ToLower(text), strings.ToLower(secretKey))
	assert.NotContains(t, strings.ToLower(text), strings.ToLower(accessKey))
	assert.NotContains(t, text, "\n")
}

func TestNoDamageToTheFilePanicsOrLeaksAKey(t *testing.T) {
	pieces := []string{"[Global]", "[", "]", "region", "secret-key", "=", `"`, `\`, `\b`, "\n", "\r", " ", "#", "\x00", secretKey}
	rapid.Check(t, func(t *rapid.T) {
		damage := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "damage"), "")
		if got, err := Parse([]byte(minimal + damage)); err != nil {
			assertDiscreet(t, err.Error())
		} else {
			assertDiscreet(t, strings.Join(got.Warnings, " "))
		}
	})
}

func TestKeysNeverPrint(t *testing.T) {
	c, err := Parse([]byte(minimal))
	require.NoError(t, err)
	encoded, err := json.Marshal(c)
	require.NoError(t, err)
	assertDiscreet(t, string(encoded))
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		assertDiscreet(t, fmt.Sprintf(verb+verb, c, struct{ hidden Config }{*c}))
	}
}

func TestCloudConfigNotFound(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"cloud.conf", "..data"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(minimal), 0o600))
	}
	_, err := Load(filepath.Join(dir, "cloud-config"))
	assert.ErrorContains(t, err, dir+"/cloud-config does not exist; "+dir+` holds "cloud.conf"; `)
	assert.ErrorContains(t, err, "--from-file=cloud-config=")

	_, err = Load(dir)
	assert.ErrorContains(t, err, "is a directory")
	_, err = Load(filepath.Join(dir, "cloud.conf"))
	assert.NoError(t, err)
}
