package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

// forms holds the same settings as editors, templates and people write them.
func forms(t testing.TB) map[string]string {
	text := full()
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, bom).NewEncoder().String(edit("\n", "\r\n"))
		require.NoError(t, err)
		return encoded
	}
	inline := func(key string) string { return edit(withKey(plainKey()), user+"  key: "+key+"\n") }
	asJSON, err := yaml.YAMLToJSON([]byte(edit("007", `"007"`)))
	require.NoError(t, err)
	return map[string]string{
		"BOM":                "\ufeff" + text,
		"CRLF":               edit("\n", "\r\n"),
		"CR":                 edit("\n", "\r"),
		"UTF-16":             utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16, big-endian": utf16(unicode.BigEndian, unicode.UseBOM),
		"document marks":     "# [prod]\n---\n" + text + "---\n",
		"spaces at the end":  edit("\n", "  \n"),
		"letter case":        edit("loadBalancer", "LoadBalancer", "Frontend", "FRONTEND", "false", "False", fingerprint, strings.ToUpper(fingerprint)),
		"snake case":         edit("securityLists", "security_lists", "useInstancePrincipals", "use-instance-principals"),
		"quoted boolean":     edit("false", `"false"`),
		"YAML 1.1 boolean":   edit("false", "N"),
		"folded key":         edit("key: |", "key: >-"),
		"plain key":          edit("key: |", "key:"),
		"key with its label": edit("END RSA PRIVATE KEY-----", "END RSA PRIVATE KEY-----\n    OCI_API_KEY"),
		"CRLF in the key":    inline(fmt.Sprintf("%q", strings.ReplaceAll(plainKey(), "\n", "\r\n"))),
		"escapes left as is": inline("'" + strings.ReplaceAll(plainKey(), "\n", `\n`) + "'"),
		"anchors":            edit("  subnet1: ", "  <<: {subnet2: old, nlbSecurityListManagementMode: All}\n  subnet1: &one ", "    ocid1.subnet.oc1.phx.one:", "    *one :"),
		"JSON":               string(asJSON),
	}
}

func TestEveryFormGivesTheSameResult(t *testing.T) {
	want := parse(t, full())
	for name, text := range forms(t) {
		t.Run(name, func(t *testing.T) {
			got := parse(t, text)
			assert.Equal(t, want.Effective(), got.Effective())
			assert.True(t, want.Credentials == got.Credentials)
			assert.Empty(t, got.Warnings)
			assert.True(t, Recognizes([]byte(text)))
		})
	}
}

func TestWhatCannotBeReadIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"\x00a\x00u\x00t\x00h":                    "line 1 has a zero byte, as UTF-16 without a BOM has",
		"auth:\n\u00a0\u00a0region: phx":          "line 2 has a no-break space",
		"auth:\n  region: “phx”":                  "line 2 has a typographic quote",
		"auth:\n  <<: {region: phx, region: iad}": `line 2: "<<" must be followed by a block`,
	} {
		assert.Contains(t, said(text), want)
	}
}

func TestRecognizes(t *testing.T) {
	for text, want := range map[string]bool{
		instance:                            true,
		"auth:\n\tregion: [":                true,
		`"compartment": "x"`:                true,
		"[DEFAULT]\nuser=ocid1.user.oc1..u": true,
		"":                                  false,
		"[Global]\nregion=r\n[Vpc]\nid=1":   false,
		"# auth: keys\nregion = r":          false,
		"[Global]\nauth: keys":              false,
		`{"Auth": {"AccessKey": "a"}, "LoadBalancer": {"tenantId": "t", "subnetId": "s"}}`: false,
		"{\n  \"auth\": {},\n  \"loadBalancer\": {\"vpcId\": \"v\",}":                      false,
	} {
		assert.Equal(t, want, Recognizes([]byte(text)), text)
	}
}

// said is all that a file can make Hawser print.
func said(text string) string {
	c, err := Parse([]byte(text))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%v %+v %#v", c.Effective(), c, c)
}

func TestNoMessageQuotesACredential(t *testing.T) {
	key := plainKey()
	lines := strings.Split(key, "\n")
	for _, text := range []string{
		user + "  key: |\n" + key,
		user + "  key: |\n  " + strings.ReplaceAll(key, "\n", "\n  "),
		strings.Replace(withKey(key), "  key:", "  kye:", 1),
		strings.NewReplacer("  key:", "  user:", "  user:", "  key:").Replace(withKey(key)),
		withKey(key) + "  passphrase: hunter2",
		withKey(key) + "  passphrase:hunter2",
		withKey(key) + "  passphrase: *hunter2",
		withKey(key) + "  passphrase: !hunter2",
		withKey(key) + "  passphrase: @hunter2",
		withKey(key) + "  passphrase: [hunter2]",
		withKey(key) + "  passphrase: a\n  hunter2:",
		withKey(key) + "  passphrase hunter2: a",
		withKey(key) + "  pasphrase: hunter2",
		withKey(key) + "metadataURL: http://bob:hunter2@localhost",
		instance + "auth: {passphrase: a,hunter2}",
	} {
		output := said(text)
		for _, secret := range append([]string{"hunter2"}, lines[1:len(lines)-3]...) {
			assert.NotContains(t, output, secret)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range forms(f) {
		f.Add([]byte(text))
	}
	f.Add([]byte("auth: &a {<<: [*a, *a], useInstancePrincipals: y}\ntags: &t {loadBalancer: {defined: *t}}"))
	f.Add([]byte(withKey(encryptedKey("pkcs1")) + "  passphrase: '" + passphrase + "'"))
	f.Fuzz(func(t *testing.T, data []byte) {
		Recognizes(data)
		c, err := Parse(data)
		if err != nil {
			require.NotContains(t, err.Error(), "\n")
			return
		}
		require.NotContains(t, strings.Join(c.Warnings, ""), "\n")
		require.Empty(t, c.Differences(c))
		if c.Region != "" {
			require.Regexp(t, `^https://[a-z0-9.-]+(:\d+)?$`, c.Origin(NLB))
		}
	})
}
