package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"hawser.io/hawser/internal/cli/check"
)

const (
	webService = `apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    kubernetes.io/elb.health-check-option: '{"delay": "7"}'
spec:
  type: LoadBalancer
  ports:
    - port: 80
`
	defaultsMap = `apiVersion: v1
kind: ConfigMap
metadata: {name: loadbalancer-config, namespace: kube-system}
data:
  loadBalancerOption: |
    {"lb-algorithm": "LEAST_CONNECTIONS", "health-check-option": {"max_retries": 2}}
`
	otherKinds = "apiVersion: apps/v1\nkind: Deployment\n---\n# nothing\n---\napiVersion: serving.knative.dev/v1\nkind: Service\n"
)

func runCheck(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	cmd := newCheckCommand()
	var out bytes.Buffer
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetArgs(args)
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	err := cmd.Execute()
	return out.String(), err
}

func TestCheckPrintsEffectiveSettings(t *testing.T) {
	out, err := runCheck(t, webService+"---\n"+otherKinds+"---\n"+defaultsMap, "-")
	require.NoError(t, err)
	out = strings.Join(strings.Fields(out), " ")
	for _, want := range []string{
		"Service web (standard input)", "kubernetes.io/elb.class default dedicated", "kubernetes.io/elb.lb-algorithm ConfigMap LEAST_CONNECTIONS",
		"kubernetes.io/elb.health-check-option annotation delay=7 max_retries=2",
		"port TCP:80 derived TCP listener, TCP probe every 7 s (timeout 3 s, 2 to pass)",
		"Objects: 2. Errors: 0. Warnings: 0.",
	} {
		require.Contains(t, out, want)
	}
}

func TestCheckReadsEveryFormAlike(t *testing.T) {
	clean := webService + "---\n" + defaultsMap
	want, err := runCheck(t, clean, "-o", "json", "-")
	require.NoError(t, err)
	service, _ := yaml.YAMLToJSON([]byte(webService))
	configMap, _ := yaml.YAMLToJSON([]byte(defaultsMap))
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff---\r\n" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":       utf16,
		"JSON stream":  string(service) + "\n" + string(configMap),
		"List":         "{\n\t\"kind\": \"List\", \"items\": [" + string(service) + "," + string(configMap) + "]}",
		"typed list":   `{"kind":"ServiceList","items":[` + strings.Replace(string(service), `"kind":"Service",`, "", 1) + "]}\n---\n" + defaultsMap,
	} {
		got, err := runCheck(t, text, "-o", "json", "-")
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestCheckFailsOnErrorsAndNamesThem(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(webService, `"7"`, `"70"`, 1):                           `elb.health-check-option.delay="70": use a whole number from 1 to 50`,
		strings.Replace(webService, `'{"delay": "7"}'`, "true", 1):              "put annotation values and ConfigMap data in quotes",
		strings.Replace(webService, "LoadBalancer", "loadbalancer", 1):          "use LoadBalancer",
		strings.Replace(defaultsMap, `",`, `"`, 1):                              "loadBalancerOption: invalid JSON at line 1, column 38",
		strings.Replace(webService, "kind: Service", "kind: Service.", 1):       "Kubernetes has no such kind",
		webService + "---\nkind: [\n":                                           "document 2: yaml: line 1",
		"[Global]\nregion=eu-de\n":                                              "document 1: ",
		"{\n\"kind\": \"Service\"\n\"spec\": {}\n}\n":                           "document 1: yaml: line ",
		strings.Repeat("#", check.MaxFileSize+1):                                "larger than 32 MiB",
		webService + "  ipFamilies: [IPv6]\n---\n" + defaultsWithClass("union"): "a shared load balancer has only IPv4",
	} {
		out, err := runCheck(t, text, "-")
		require.ErrorIs(t, err, errReported, want)
		require.Contains(t, out, want)
	}
	out, err := runCheck(t, "", "no-such-file.yaml")
	require.ErrorIs(t, err, errReported)
	require.Contains(t, out, "no such file")
}

func defaultsWithClass(class string) string {
	return strings.Replace(defaultsMap, `{"lb-`, `{"class": "`+class+`", "lb-`, 1)
}

func TestCheckHidesTheCloudConfigsSecrets(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(path, []byte("[Global]\nregion=eu-de\naccess-key=AKVISIBLE\nsecret-key=SKVISIBLE\ncolour=red\n"), 0o600))
	out, err := runCheck(t, "", "--cloud-config", path, "-o", "json")
	require.NoError(t, err)
	require.NotContains(t, out, "VISIBLE")
	var report check.Report
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	require.True(t, report.OK)
	require.Equal(t, "eu-de", report.Objects[0].Settings[0].Value)
	require.Contains(t, report.Objects[0].Findings[0].Message, "line 5")
}
