package main

import (
	"archive/tar"
	"bytes"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func writeImage(path, release, commit string, binaries []string) error {
	var index v1.ImageIndex = empty.Index
	for _, binary := range binaries {
		image, platform, err := imageOf(binary, release, commit)
		if err != nil {
			return fmt.Errorf("%s: %w", binary, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	dir, err := os.MkdirTemp("", "hawser-image-*")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	if err := folder.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": release})); err != nil {
		return err
	}
	return archive(path, os.DirFS(dir))
}

func imageOf(binary, release, commit string) (v1.Image, *v1.Platform, error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return nil, nil, err
	}
	// The Dockerfile sets the same.
	config := &v1.ConfigFile{RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		Entrypoint: []string{"/bin/hawser"}, User: "65532:65532", Env: []string{"PATH=/bin"},
		Labels: map[string]string{
			"org.opencontainers.image.title": "hawser", "org.opencontainers.image.licenses": "Apache-2.0",
			"org.opencontainers.image.version": release, "org.opencontainers.image.revision": commit,
		},
	}}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "GOOS":
			config.OS = setting.Value
		case "GOARCH":
			config.Architecture = setting.Value
		}
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), config)
	if err != nil {
		return nil, nil, err
	}
	layer, err := layerOf(binary)
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	return image, config.Platform(), err
}

func layerOf(binary string) (v1.Layer, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	if err := errors.Join(
		addFolder(w, "bin/"),
		add(w, "bin/hawser", 0o755, program),
		// The manifests of kubernetes-sigs/cloud-provider-huaweicloud name this path.
		addLink(w, "bin/huawei-cloud-controller-manager", "hawser"),
		addFolder(w, "usr/"), addFolder(w, "usr/local/"), addFolder(w, "usr/local/bin/"),
		// Those of oracle/oci-cloud-controller-manager name this one.
		addLink(w, "usr/local/bin/oci-cloud-controller-manager", "../../../bin/hawser"),
		w.Close(),
	); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching, tarball.WithCompressionLevel(6))
}

// archive leaves out times and owners, which tar.Writer.AddFS would keep.
func archive(path string, files fs.FS) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	w := tar.NewWriter(out)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		return errors.Join(err, add(w, name, 0o644, content))
	})
	return errors.Join(err, w.Close(), out.Close())
}

func addFolder(w *tar.Writer, name string) error {
	return w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755})
}

func addLink(w *tar.Writer, name, target string) error {
	return w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777})
}

func add(w *tar.Writer, name string, mode int64, content []byte) error {
	if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := w.Write(content)
	return err
}
