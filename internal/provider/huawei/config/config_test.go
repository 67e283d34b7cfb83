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
	"pgregory.net/rapid"
)

const (
	accessKey = "EXAMPLEACCESSKEY0123"
	secretKey = "ExampleSecretKey0123456789ExampleSecret0"
	minimal   = "[Global]\nregion=eu-de\naccess-key=" + accessKey + "\nsecret-key=" + secretKey + "\n"
	complete  = minimal + "cloud=otc.t-systems.com\nproject-id=p1\nenterprise-project-id=e1\nprofile=otc\nca-file=/ca.pem\n" +
		"[Vpc]\nid=v1\nsubnet-id=s1\nsecurity-group-id=g1\n"
)

func TestFilesAsPeopleSaveThemAgree(t *testing.T) {
	want := &Config{
		Region: "eu-de", Cloud: "otc.t-systems.com", AccessKey: NewSecret(accessKey), SecretKey: NewSecret(secretKey),
		ProjectID: "p1", EnterpriseProjectID: "e1", Profile: "otc", CAFile: "/ca.pem", VPCID: "v1", SubnetID: "s1", SecurityGroupID: "g1",
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(complete)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":            complete,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(complete, "\n", "\r\n"),
		"UTF-16":           utf16,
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
	got, err := Parse([]byte(minimal + "colour=red\n" + secretKey + "\ninsecure=true\n[LoadBalancer]\nsubnet-id=x\n"))
	require.NoError(t, err)
	assert.Equal(t, []string{
		`line 5: the unknown key "colour" is ignored`,
		`line 6: the unknown key (not shown: it could hold a key) is ignored`,
		`line 8: the unknown section "LoadBalancer" is ignored`,
		"[Global] insecure is ignored: certificates are always verified; name a private CA in ca-file",
	}, got.Warnings)
}

func TestMistakesAreNamedWithoutQuotingAKey(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"empty":            {"", "region is missing"},
		"misspelt key":     {strings.Replace(minimal, "secret-key", "secretkey", 1), `secret-key is missing: set it to the secret access key (SK); line 4: the unknown key "secretkey"`},
		"doubled equals":   {minimal + "cloud==myhuaweicloud.com", `cloud has a value that starts with "="`},
		"URL as cloud":     {minimal + "cloud=https://otc.t-systems.com", `"https://otc.t-systems.com": set it to a bare domain`},
		"path as project":  {minimal + "project-id=../x", `project-id has the invalid value "../x"`},
		"underscore":       {"[Global]\naccess_key=" + accessKey, "line 2 is not valid"},
		"YAML":             {"[Global]\nsecret-key: " + secretKey, "line 2"},
		"open quote":       {"[Global]\nsecret-key=\"" + secretKey + "\n", "line 2 is not valid"},
		"single quotes":    {minimal + "secret-key='" + secretKey + "'", "secret-key is in single quotes"},
		"space in a key":   {minimal + "secret-key=" + secretKey + " x", "secret-key holds a space"},
		"joined lines":     {minimal + "region=eu-de\\\nsecret-key=" + secretKey, "region has the invalid value (not shown"},
		"key only":         {"[Global]\nregion\n", "line 2 has a key without a value"},
		"no section":       {"\nsecret-key=" + secretKey, "line 2 comes before any section"},
		"JSON":             {`{"Auth":{"SecretKey":"` + secretKey + `"}}`, "it is JSON"},
		"past the limit":   {minimal + strings.Repeat("\n", MaxSize), "larger than 64 KiB"},
		"unknown escape":   {minimal + `ca-file="C:\certs"`, "line 5 is not valid"},
		"unclosed section": {"[Global\n", "line 1 is not valid"},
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
