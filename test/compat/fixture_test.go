package compat

import (
	"cmp"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/rig"
)

// fixture is what an incumbent did for one Service, with names in place of ids and addresses.
type fixture struct {
	Service *corev1.Service `json:"service"`
	Writes  []write         `json:"writes"`
	// Rules are those that Oracle's controller added, by the name of the security list. Its writes to a list replace
	// all rules, so those of two fixtures could not be replayed on one cloud.
	Rules map[string]ociRules `json:"rules,omitempty"`
}

type write struct {
	// Call is the cloud's service, the method and the path.
	Call string          `json:"call"`
	Body json.RawMessage `json:"body,omitempty"`
}

// names holds the ids and addresses of one cloud, by the names that fixtures use.
type names map[string]string

func (n names) expand(text string) string {
	return os.Expand(text, func(name string) string { return n[name] })
}

var token = regexp.MustCompile(`[0-9A-Za-z][-.0-9A-Za-z]*`)

// toPlaceholders undoes expand. A value with several names gets the shortest.
func (n names) toPlaceholders(text string) string {
	byValue := map[string]string{}
	for _, name := range slices.SortedFunc(maps.Keys(n), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(b, a)) }) {
		byValue[n[name]] = "${" + name + "}"
	}
	return token.ReplaceAllStringFunc(text, func(value string) string { return cmp.Or(byValue[value], value) })
}

// rewrite returns a copy of a value whose JSON has been edited.
func rewrite[T any](t *testing.T, value T, edit func(string) string) (result T) {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(edit(string(text))), &result))
	return result
}

var update = flag.Bool("update", false, "record the fixtures in testdata afresh from HAWSER_PEER")

// newFixture keeps of a Service what its user and the incumbent gave it.
func newFixture(t *testing.T, s *corev1.Service, n names) fixture {
	t.Helper()
	s = rewrite(t, s, n.toPlaceholders)
	s.ObjectMeta = metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name, Annotations: s.Annotations, Finalizers: s.Finalizers}
	s.Spec.ClusterIP, s.Spec.ClusterIPs = "", nil
	return fixture{Service: s}
}

func (n names) writeOf(call calls.Call, body string) write {
	return write{Call: n.toPlaceholders(call.Service + " " + call.Method + " " + call.Path), Body: json.RawMessage(n.toPlaceholders(body))}
}

func (f fixture) save(t *testing.T, name, header string) {
	t.Helper()
	text, err := yaml.Marshal(f)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join("testdata", name+".yaml"), append([]byte(header), text...), 0o644))
}

func loadFixture(t *testing.T, name string) (f fixture) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".yaml"))
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict(text, &f))
	return f
}

// replay makes the writes again, and returns the Service as the incumbent left it. send adds to the names what a write has created.
func (f fixture) replay(t *testing.T, n names, send func(method, service, path, body string) error) *corev1.Service {
	t.Helper()
	for _, w := range f.Writes {
		call := strings.Fields(n.expand(w.Call))
		require.NoError(t, send(call[1], call[0], call[2], n.expand(string(w.Body))), w.Call)
	}
	return rewrite(t, f.Service, n.expand)
}

// intoRig gives a rig the Service that replay returns, with pods on node-1 and node-2. The names get its "uid" first.
func intoRig(r *rig.Cluster, n names, replay func() *corev1.Service) *rig.Service {
	s := r.Service(harness.Name)
	n["uid"] = string(s.UID)
	s.Service = replay()
	s.UID = types.UID(n["uid"])
	return s.AddPod("on-node-1", "node-1", "172.16.1.1").AddPod("on-node-2", "node-2", "172.16.2.1")
}
