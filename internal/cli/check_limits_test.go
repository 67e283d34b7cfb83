package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cli/providers"
)

const serviceHead = "apiVersion: v1\nkind: Service\nspec: {type: LoadBalancer, ports: [{port: 80}]}\nmetadata:\n  name: web\n"

func repeat(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

// requireRefusedCheaply counts allocated bytes, which unlike time do not depend on the machine.
func requireRefusedCheaply(t *testing.T, stdin, want string, args ...string) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	out, err := runCheck(t, stdin, args...)
	runtime.ReadMemStats(&after)
	require.Less(t, len(out), 8<<10, "the output is short")
	require.ErrorIs(t, err, errReported)
	require.Contains(t, out, want)
	require.Less(t, (after.TotalAlloc-before.TotalAlloc)>>20, uint64(100), "MiB allocated")
}

func TestConfigAliases(t *testing.T) {
	for name, text := range map[string]string{
		"nested": "x: &a {" + repeat(60, "defined: {}") + "}\ny: &b {" + repeat(60, "loadBalancer: *a") + "}\n" + strings.Repeat("tags: *b\n", 60),
		"cycle":  "tags: &t {loadBalancer: {defined: *t}}\n",
		"long":   "x: &a " + strings.Repeat("x", 30_000) + "\ntags: {loadBalancer: {freeform: {" + repeat(500, "k#: *a") + "}}}\n",
		"many":   "auth: {<<: {" + repeat(10_000, "a: 1") + "}}\n",
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "cloud-config")
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			requireRefusedCheaply(t, "", "with its aliases written out", "--cloud-provider=oci", "--cloud-config", path)
		})
	}
}

func TestManifestAliases(t *testing.T) {
	wide := serviceHead + "  labels: {a: &a " + strings.Repeat("x", 10_000) + "}\n  finalizers: [" + repeat(300, "*a") + "]\n"
	requireRefusedCheaply(t, strings.Repeat(wide+"---\n", 30), "aliases add more than 4 MiB", "-")

	out, err := runCheck(t, serviceHead+"  labels: &l {app: web}\n  annotations: {<<: *l}\n", "-")
	require.NoError(t, err, out)
}

func TestManyBadItems(t *testing.T) {
	requireRefusedCheaply(t, `{"kind":"List","items":[`+repeat(8_000, "1")+`]}`, "more than 20 parts", "-")
	requireRefusedCheaply(t, strings.Repeat("1\n---\n", 8_000), "more than 20 parts", "-")

	out, _ := runCheck(t, "kind: List\nitems:\n- 1\n- {kind: Service, metadata: {name: web}}\n", "-")
	require.Contains(t, out, "document 1, item 1: it is no Kubernetes object")
	require.Contains(t, out, "Service web", "the other items are checked")
}

func TestNestedLists(t *testing.T) {
	const depth = 500
	inner := `{"kind":"Secret","x":"` + strings.Repeat("x", 200_000) + `"}`
	requireRefusedCheaply(t, strings.Repeat(`{"kind":"List","items":[`, depth)+inner+strings.Repeat("]}", depth), "nested more than 5 deep", "-")
}

func TestEscapesPrinted(t *testing.T) {
	const text = `web\u001b[2J\nOK: nothing is wrong\u009b\u202e`
	for _, manifest := range []string{
		`{"kind":"Service","metadata":{"name":"` + text + `"}}`,
		`{"kind":"Service","metadata":{"name":"web"},"spec":{"type":"` + text + `"}}`,
		`{"kind":"Service","metadata":{"annotations":{"hawser.io/` + text + `":"1","kubernetes.io/elb.id":"` + text + `"}},"spec":{"type":"LoadBalancer"}}`,
	} {
		out, _ := runCheck(t, manifest, "-")
		require.Contains(t, out, `web\x1b[2J`)
		require.False(t, strings.ContainsAny(out, "\x1b\u009b\u202e"), out)
		require.NotContains(t, out, "\nOK")
	}
}

func TestManyPortsChecked(t *testing.T) {
	manifest := `{"kind":"Service","spec":{"type":"LoadBalancer","ports":[` + repeat(5_000, `{"name":"p#","port":1#}`) + `]}}`
	for _, provider := range providers.Names() {
		requireRefusedCheaply(t, manifest, "5000", "--cloud-provider", provider, "-")
	}
}

func TestEmptyInputPasses(t *testing.T) {
	for _, text := range []string{"", "\ufeff\r\n", "---\n# nothing\n"} {
		requireRefusedCheaply(t, text, "holds no Kubernetes object", "-")
	}
	comments := filepath.Join(t.TempDir(), "unused.yaml")
	require.NoError(t, os.WriteFile(comments, []byte("# switched off\n"), 0o600))
	for _, text := range []string{`{"kind":"List","items":[]}`, otherKinds} {
		out, err := runCheck(t, text, "-", comments)
		require.NoError(t, err, out)
	}
}

func TestManyFindingsAreAbridged(t *testing.T) {
	ranges := strings.Replace(serviceHead, "ports:", "loadBalancerSourceRanges: ["+repeat(5_000, "x#")+"], ports:", 1)
	requireRefusedCheaply(t, ranges, "and 4950 more findings", "-")
}

func TestManyUnknownKeys(t *testing.T) {
	for _, provider := range providers.Names() {
		for _, key := range []string{"hawser.io/key-#", "example.com/key-#"} {
			manifest := serviceHead + "  annotations: {" + repeat(15_000, key+": a") + "}\n"
			requireRefusedCheaply(t, manifest, "15000 annotations; the limit is 256", "--cloud-provider", provider, "-")
		}
	}
	requireRefusedCheaply(t, "kind: ConfigMap\nmetadata: {name: loadbalancer-config}\ndata: {"+repeat(5_000, "key#: a")+"}\n", "the limit is 256", "-")
	option := serviceHead + "  annotations: {kubernetes.io/elb.health-check-option: '{" + repeat(1_000, `"k#":1`) + "}'}\n"
	requireRefusedCheaply(t, option, "the limit is 256", "-")
}

func TestEscapesInJSONStayText(t *testing.T) {
	out, _ := runCheck(t, `{"kind":"Service","metadata":{"name":"wéb\u009b2J\u202e\u007f\udb40\udc01"}}`, "-o", "json", "-")
	require.Contains(t, out, `"name": "wéb\u009b2J\u202e\u007f\udb40\udc01"`)
}

func TestIgnoredFieldsOfADefaultAreReportedOnce(t *testing.T) {
	configMap := "kind: ConfigMap\nmetadata: {name: loadbalancer-config}\ndata:\n" +
		`  loadBalancerOption: '{"health-check-option": {"Delay": 7, "remark": "of no use"}}'` + "\n"
	out, err := runCheck(t, configMap+"---\n"+serviceHead, "-")
	require.NoError(t, err, out)
	defaults, service, _ := strings.Cut(out, "Service web")
	require.Contains(t, defaults, "unknown field, ignored")
	require.Contains(t, service, "every 7 s")
	require.NotContains(t, service, "remark")
}

func TestOtherToolsKeysAreCheap(t *testing.T) {
	service := serviceHead + "  annotations: {" + repeat(250, "k#: a") + "}\n---\n"
	requireRefusedCheaply(t, strings.Repeat(service, 4)+"1", "no Kubernetes object", "-")
}
