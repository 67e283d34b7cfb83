package binaries_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"hawser.io/hawser/sandbox/binaries"
)

const everyProgram = "etcd kube-apiserver kube-controller-manager kube-scheduler kubectl"

// machine has an empty PATH and cache, and a local server for the releases.
type machine struct {
	options   binaries.Options
	path      string
	downloads atomic.Int32
	// disturb may answer in place of the server.
	disturb atomic.Pointer[func(http.ResponseWriter, string) bool]
}

func newMachine(t *testing.T) *machine {
	m := &machine{path: t.TempDir()}
	t.Setenv("PATH", m.path)
	t.Setenv("KUBEBUILDER_ASSETS", "")
	t.Setenv("HAWSER_KUBERNETES_VERSION", "")

	folder := "etcd-v3.6.5-linux-" + runtime.GOARCH
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	require.NoError(t, entries.WriteHeader(&tar.Header{Name: folder + "/etcd", Size: int64(len("release"))}))
	_, err := io.WriteString(entries, "release")
	require.NoError(t, errors.Join(err, entries.Close(), zipped.Close()))

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		switch disturb := m.disturb.Load(); {
		case disturb != nil && (*disturb)(w, name):
		case name == "SHA256SUMS":
			fmt.Fprintf(w, "%x  etcd-v3.6.5-windows-amd64.zip\n%x  %s.tar.gz\n", sha256.Sum256(nil), sha256.Sum256(archive.Bytes()), folder)
		case name == folder+".tar.gz":
			_, _ = w.Write(archive.Bytes())
		case strings.HasSuffix(name, ".sha256"):
			fmt.Fprintf(w, "%x", sha256.Sum256([]byte("release")))
		default:
			m.downloads.Add(1)
			fmt.Fprint(w, "release")
		}
	}))
	t.Cleanup(server.Close)
	m.options = binaries.Options{CacheDir: t.TempDir(), KubernetesURL: server.URL, EtcdURL: server.URL}
	return m
}

func put(t *testing.T, dir, names, script string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
}

func (m *machine) requireFound(t *testing.T, content string) {
	t.Helper()
	paths, err := binaries.Find(t.Context(), m.options)
	require.NoError(t, err)
	require.Len(t, paths, 5)
	for name, file := range paths {
		got, err := os.ReadFile(file)
		require.NoError(t, err)
		require.Contains(t, string(got), content, name)
	}
}

func TestProgramsOnTheMachineComeFirst(t *testing.T) {
	m, assets := newMachine(t), t.TempDir()
	t.Setenv("KUBEBUILDER_ASSETS", assets)
	put(t, assets, "etcd kube-apiserver kubectl", "echo Kubernetes v1.33.10")
	put(t, m.path, "kubectl kube-controller-manager kube-scheduler", "echo Kubernetes v1.33.10")
	paths, err := binaries.Find(t.Context(), m.options)
	require.NoError(t, err)
	require.Equal(t, filepath.Join(assets, "kubectl"), paths[binaries.Kubectl])

	t.Setenv("HAWSER_KUBERNETES_VERSION", " v1.33.10 ")
	m.requireFound(t, "v1.33.10")
	t.Setenv("HAWSER_KUBERNETES_VERSION", "1.33.1")
	m.requireFound(t, "release")
}

func TestALoneKubectlIsNotMixedIn(t *testing.T) {
	m := newMachine(t)
	put(t, m.path, "kubectl", "")
	m.requireFound(t, "release")
}

func TestAVersionMustBeARelease(t *testing.T) {
	m := newMachine(t)
	m.options.KubernetesVersion = "../1.34"
	_, err := binaries.Find(t.Context(), m.options)
	require.ErrorContains(t, err, `"../1.34" is not a release: set HAWSER_KUBERNETES_VERSION`)
}

func TestCondaInstallsPinnedVersionsFromCondaForge(t *testing.T) {
	for client := range strings.FieldsSeq("micromamba mamba conda") {
		t.Run(client, func(t *testing.T) {
			m := newMachine(t)
			put(t, m.path, client, `PATH=/bin:/usr/bin; [ "$1" = create ] || exit 0; mkdir -p "$5/bin"; cd "$5/bin"
				for name in `+everyProgram+`; do echo "$@" > $name; chmod +x $name; done`)
			m.requireFound(t, "--override-channels --channel conda-forge kubernetes-server==1.34.3 kubernetes-client==1.34.3 etcd==3.4.16")
			require.Zero(t, m.downloads.Load())
		})
	}
}

func TestFailuresSayWhatToInstall(t *testing.T) {
	m := newMachine(t)
	put(t, m.path, "conda", "echo no such package; exit 1")
	tamper := func(w http.ResponseWriter, name string) bool {
		if name == "kubectl" {
			fmt.Fprint(w, "tampered")
		}
		return name == "kubectl"
	}
	m.disturb.Store(&tamper)
	_, err := binaries.Find(t.Context(), m.options)
	require.ErrorContains(t, err, "no such package")
	require.ErrorContains(t, err, "kubectl: its SHA-256 checksum is")
	require.ErrorContains(t, err, "Install micromamba")

	m.disturb.Store(nil)
	m.requireFound(t, "release")
}

func TestInterruptedInstallationIsDoneAgain(t *testing.T) {
	m := newMachine(t)
	ctx, cancel := context.WithCancel(t.Context())
	interrupt := func(_ http.ResponseWriter, name string) bool {
		if name == "SHA256SUMS" {
			cancel()
		}
		return false
	}
	m.disturb.Store(&interrupt)
	_, err := binaries.Find(ctx, m.options)
	require.ErrorIs(t, err, context.Canceled)

	// A kill leaves this behind too.
	partial := filepath.Join(m.options.CacheDir, "kubernetes-1.34.3-linux-"+runtime.GOARCH+".partial", "bin")
	require.NoError(t, os.MkdirAll(partial, 0o700))
	put(t, partial, everyProgram, "half")
	m.requireFound(t, "release")
	require.NoDirExists(t, partial)
}

func TestConcurrentCallersInstallOnce(t *testing.T) {
	m := newMachine(t)
	var callers errgroup.Group
	for range 4 {
		callers.Go(func() error { _, err := binaries.Find(t.Context(), m.options); return err })
	}
	require.NoError(t, callers.Wait())
	require.EqualValues(t, 4, m.downloads.Load(), "one download of each Kubernetes program")
}
