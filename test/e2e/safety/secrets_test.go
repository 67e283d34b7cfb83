package safety

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

const password = "correct-horse-battery"

var temporaryKey = sim.Key{Access: "TEMPORARYACCESSKEY01", Secret: "temporary-secret-key", Token: "temporary-security-token"}

// search gathers secrets, and the texts that must not hold them.
type search struct {
	*harness.Cluster
	secrets, texts map[string]string
}

func TestNoSecretIsShown(t *testing.T) {
	c := start(t, []string{"--v=10", "--leader-elect=false", "--drift-check-period=2s"})
	s := search{Cluster: c, texts: map[string]string{}, secrets: map[string]string{
		"the access key": c.Cloud.AccessKey(), "the secret key": c.Cloud.SecretKey(), "the password": password,
		"the temporary access key": temporaryKey.Access, "the temporary secret key": temporaryKey.Secret, "the security token": temporaryKey.Token,
		"the token that read the metrics": c.Config.BearerToken,
		// Every ServiceAccount token is a JWT that begins like this.
		"a ServiceAccount's token": base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"ES256",`)),
	}}
	c.Cloud.AddKey(temporaryKey)
	c.Cloud.SetPassword("operator", password)
	logins := map[string]string{
		"key":           fmt.Sprintf("access-key=%s\nsecret-key=%s", c.Cloud.AccessKey(), c.Cloud.SecretKey()),
		"temporary-key": fmt.Sprintf("access-key=%s\nsecret-key=%s\nsecurity-token=%s", temporaryKey.Access, temporaryKey.Secret, temporaryKey.Token),
		"password":      fmt.Sprintf("auth-url=%s/v3\nusername=operator\npassword=%s\ndomain-name=%s", c.Cloud.Endpoint("iam"), password, sim.Account),
	}
	for name, login := range logins {
		t.Run(name, func(t *testing.T) { s.exercise(t, name, login) })
	}
	var err error
	s.texts["the log"], err = c.Controller.Log()
	require.NoError(t, err)
	assert.True(t, strings.Contains(s.texts["the log"], "--v=10 counts as --v=7"))
	s.texts["the events"] = c.Run(t, "get", "events", "-A", "-o", "json")
	s.texts["--help"] = s.output(t, 0, "--help")
	assert.Contains(t, s.output(t, 1, "--vmodule=request=8"), "use a level of at most 7")
	for place, text := range s.texts {
		text = withDumpsRead(text)
		for what, secret := range s.secrets {
			assert.False(t, holds(text, secret), "%s is in %s", what, place)
		}
	}
}

// exercise takes a Service with a TLS Secret through a cloud error and a 401, in which the cloud
// repeats what it was sent, and runs the commands meanwhile.
func (s search) exercise(t *testing.T, name, login string) {
	config := filepath.Join(s.Dir, name+".conf")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, "[Global]\nregion=%s\ncloud=%s\nproject-id=%s\n%s\n",
		s.Cloud.Region(), s.Cloud.Domain(), s.Cloud.ProjectID(), login), 0o600))
	s.Restart(t, func() { s.Controller.Options.Args = append(s.Controller.Options.Args, "--cloud-config="+config) })
	a, certificate := s.App(t), traffic.NewCertificate(t, "shop.example")
	s.secrets["the TLS key of "+name] = strings.Split(string(certificate.Key), "\n")[2]
	_, err := s.Client.CoreV1().Secrets(a.Namespace).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Type: corev1.SecretTypeTLS, Data: map[string][]byte{"tls.crt": certificate.Chain, "tls.key": certificate.Key},
	}, metav1.CreateOptions{})
	require.NoError(t, err)

	mend := s.Cloud.Inject(sim.Fault{Operation: "CreateCertificate", Status: http.StatusBadRequest, Message: "Invalid private_key: " + string(certificate.Key)})
	a.Expose(harness.Annotate("hawser.io/tls-secret", "shop"))
	a.Event("SyncLoadBalancerFailed", "Invalid private_key")
	manifests := filepath.Join(t.TempDir(), "manifests.yaml")
	require.NoError(t, os.WriteFile(manifests, []byte(s.Run(t, "get", "services,secrets", "-n", a.Namespace, "-o", "yaml")), 0o600))
	s.texts["the Service of "+name] = a.Service().String()
	for _, format := range []string{"text", "json"} {
		plan := s.output(t, 0, "plan", "--v=10", "-o", format, "--cloud-config", config, "--kubeconfig", s.ControllerKubeconfig)
		require.Contains(t, plan, "certificate")
		s.texts["plan as "+format+" with "+name] = plan
		s.texts["check as "+format+" with "+name] = s.output(t, 0, "check", "--v=10", "-o", format, "--cloud-config", config, manifests)
	}

	calls := s.Cloud.Calls()
	signer := calls[slices.IndexFunc(calls, func(call sim.Call) bool { return call.Operation == "CreateCertificate" })].AccessKey
	s.secrets["the key that signed for "+name] = signer
	defer s.Cloud.Inject(sim.Fault{
		Operation: "CreateCertificate", Match: func(call sim.Call) bool { return call.AccessKey == signer },
		Status: http.StatusUnauthorized, Times: 2, Message: "ak " + signer + " not exist",
	})()
	mend()
	a.Edit(harness.Port(corev1.ProtocolTCP, 81))
	a.Ready(81)
	require.True(t, slices.ContainsFunc(s.Cloud.Calls(), func(call sim.Call) bool {
		return call.Operation == "CreateCertificate" && call.Status == http.StatusUnauthorized
	}), "the cloud repeated the access key in a 401")
	s.texts["the metrics with "+name], err = s.Controller.Get(t.Context(), "/metrics")
	require.NoError(t, err)
	s.texts["orphans with "+name] = s.output(t, 0, "orphans", "--v=10", "--cloud-config", config, "--kubeconfig", s.ControllerKubeconfig)
}

func (s search) output(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), harness.Binary, args...)
	cmd.Env = s.Controller.Env()
	out, _ := cmd.CombinedOutput()
	require.Equal(t, wantCode, cmd.ProcessState.ExitCode(), string(out))
	return string(out)
}

var dumpLine = regexp.MustCompile(`(?m)[0-9a-f]{8}  [0-9a-f ]{49} \|(.{1,16})\|`)

// withDumpsRead appends the text of hex dumps, in which client-go logs binary bodies 16 bytes a line.
func withDumpsRead(text string) string {
	var read strings.Builder
	for _, line := range dumpLine.FindAllStringSubmatch(text, -1) {
		read.WriteString(line[1])
	}
	return text + read.String()
}

// holds looks for the secret itself, and for its base64 at any offset within a longer value.
func holds(text, secret string) bool {
	for skip := range 3 {
		part := secret[skip:]
		if strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(part[:len(part)/3*3]))) {
			return true
		}
	}
	return strings.Contains(text, secret)
}
