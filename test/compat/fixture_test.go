package compat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	sim "hawser.io/hawser/internal/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
)

const fixtureHeader = `# Recorded by the tests that run the incumbent, with -update. Do not edit.
# ${listener2.id} is the id in the reply to the second write that returned a listener.
`

// fixture is what the incumbent did for one Service, with names in place of ids and addresses.
type fixture struct {
	Service *corev1.Service `json:"service"`
	Writes  []write         `json:"writes"`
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

// abstract undoes expand. A value with several names gets the shortest.
func (n names) abstract(text string) string {
	byValue := map[string]string{}
	for _, name := range slices.SortedFunc(maps.Keys(n), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(b, a)) }) {
		byValue[n[name]] = "${" + name + "}"
	}
	return token.ReplaceAllStringFunc(text, func(value string) string { return cmp.Or(byValue[value], value) })
}

// learn names the ids and addresses in a reply's object by their paths, after what root calls the object.
func (n names) learn(t *testing.T, reply []byte, root func(kind string) string) {
	t.Helper()
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				walk(path+"."+key, child)
			}
		case []any:
			for i, child := range value {
				walk(fmt.Sprint(path, ".", i), child)
			}
		case string:
			if _, err := netip.ParseAddr(value); err == nil || uuid.Validate(value) == nil {
				n[path] = value
			}
		}
	}
	var objects map[string]any
	require.NoError(t, json.Unmarshal(reply, &objects))
	for kind, object := range objects {
		if _, ok := object.(map[string]any); ok {
			walk(root(kind), object)
		}
	}
}

// learnCreated learns from the reply to a POST. It numbers the objects of each kind.
func (n names) learnCreated(t *testing.T, method string, reply []byte) {
	t.Helper()
	if method != http.MethodPost || len(reply) == 0 {
		return
	}
	n.learn(t, reply, func(kind string) string {
		for i := 1; ; i++ {
			if name := fmt.Sprint(kind, i); n[name+".id"] == "" {
				return name
			}
		}
	})
}

// concerns tells whether a call names a resource of this scenario alone.
func (n names) concerns(call sim.Call) bool {
	for name, value := range n {
		if strings.HasSuffix(name, ".id") && strings.Count(name, ".") == 1 && strings.Contains(call.Path+call.Body, value) {
			return true
		}
	}
	return false
}

// rewrite returns a copy of a value whose JSON has been edited.
func rewrite[T any](t *testing.T, value T, edit func(string) string) (result T) {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(edit(string(text))), &result))
	return result
}

func (sc scenario) file() string { return filepath.Join("testdata", sc.name+".yaml") }

// record keeps the scenario's share of the calls. The incumbent repeats its updates on every sync; they count once.
func (sc scenario) record(t *testing.T, given names, calls []sim.Call, s *corev1.Service) {
	t.Helper()
	n, seen := maps.Clone(given), map[string]bool{}
	s = s.DeepCopy()
	s.ObjectMeta = metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name, Annotations: s.Annotations, Finalizers: s.Finalizers}
	s.Spec.ClusterIP, s.Spec.ClusterIPs = "", nil
	var f fixture
	for _, call := range calls {
		if !call.Applied || !n.concerns(call) && !strings.Contains(call.Body, sc.namespace()+"_"+harness.Name) {
			continue
		}
		w := write{Call: n.abstract(call.Service + " " + call.Method + " " + call.Path), Body: json.RawMessage(n.abstract(call.Body))}
		if key := call.Path + call.Body; call.Method != http.MethodPut || !seen[key] {
			seen[key] = true
			f.Writes = append(f.Writes, w)
		}
		n.learnCreated(t, call.Method, []byte(call.Reply))
	}
	f.Service = rewrite(t, s, n.abstract)
	text, err := yaml.Marshal(f)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(sc.file(), append([]byte(fixtureHeader), text...), 0o644))
}

// replay makes the incumbent's writes again, and returns the Service as the incumbent left it.
func (sc scenario) replay(t *testing.T, cloud *sim.Cloud, n names) *corev1.Service {
	t.Helper()
	text, err := os.ReadFile(sc.file())
	require.NoError(t, err)
	var f fixture
	require.NoError(t, yaml.UnmarshalStrict(text, &f))
	for _, w := range f.Writes {
		var reply json.RawMessage
		call := strings.Fields(n.expand(w.Call))
		require.NoError(t, cloud.Console(call[1], call[0], call[2], n.expand(string(w.Body)), &reply), w.Call)
		n.learnCreated(t, call[1], reply)
	}
	return rewrite(t, f.Service, n.expand)
}
