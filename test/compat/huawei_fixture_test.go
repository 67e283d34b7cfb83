package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
)

const huaweiFixtureHeader = `# Recorded by the tests that run the incumbent, with -update. Do not edit.
# ${listener2.id} is the id in the reply to the second write that returned a listener.
`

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

// record writes the fixtures, with -update. Each gets its share of the calls. The incumbent repeats its updates on every
// sync; they count once.
func (s huaweiEnv) record() {
	s.t.Helper()
	if !*update {
		return
	}
	for _, a := range s.apps {
		n, seen := maps.Clone(a.given), map[string]bool{}
		var writes []write
		for _, call := range s.Cloud.Writes() {
			if !call.Applied || !n.concerns(call) && !strings.Contains(call.Body, a.namespace()+"_"+harness.Name) {
				continue
			}
			if key := call.Path + call.Body; call.Method != http.MethodPut || !seen[key] {
				seen[key] = true
				writes = append(writes, n.writeOf(call, call.Body))
			}
			n.learnCreated(s.t, call.Method, []byte(call.Reply))
		}
		f := newFixture(s.t, s.service(a), n)
		f.Writes = writes
		f.save(s.t, a.name, huaweiFixtureHeader)
	}
}

func (sc scenario) replay(t *testing.T, cloud *sim.Cloud, n names) *corev1.Service {
	t.Helper()
	return loadFixture(t, sc.name).replay(t, n, func(method, service, path, body string) error {
		var reply json.RawMessage
		err := cloud.Console(method, service, path, body, &reply)
		n.learnCreated(t, method, reply)
		return err
	})
}
