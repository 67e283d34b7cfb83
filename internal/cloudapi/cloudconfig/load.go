// Package cloudconfig reads and decodes the cloud-config file of any cloud, and keeps credentials out of messages.
package cloudconfig

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// MaxSize limits a cloud-config or token file, in bytes.
const MaxSize = 64 << 10

// Load reads and parses the file. Its errors are one line that names the path.
func Load[C any](path string, parse func([]byte) (*C, error)) (*C, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	config, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("cloud-config %s: %w", path, err)
	}
	return config, nil
}

// Read returns the file. Of an oversized one, it reads just enough for [Text] to refuse it.
func Read(path string) ([]byte, error) {
	data, err := readBounded(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cloud-config %s does not exist; %s; a mounted Secret's key becomes the file's name, "+
			"so create the Secret with --from-file=%s=YOUR_FILE, or change --cloud-config",
			path, describeDir(filepath.Dir(path)), filepath.Base(path))
	}
	if err != nil {
		return nil, fmt.Errorf("cloud-config cannot be read: %w", err)
	}
	return data, nil
}

// ReadToken reads a service-account token. The kubelet replaces the file, so call it for each use. The error is worded
// to follow the setting's name.
func ReadToken(path string) (Secret, error) {
	data, err := readBounded(path)
	token := strings.TrimSpace(string(data))
	switch {
	case err != nil:
		return Secret{}, fmt.Errorf("cannot be read: %w; mount a projected service-account token there", err)
	case token == "" || len(data) > MaxSize:
		return Secret{}, fmt.Errorf("%s is empty or larger than %d KiB", path, MaxSize>>10)
	}
	return NewSecret(token), nil
}

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

func describeDir(dir string) string {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "nor does the directory " + dir
	}
	if err != nil {
		return "its directory cannot be listed"
	}
	const most = 10
	var names []string
	for _, entry := range entries {
		// The kubelet keeps its own entries, such as ..data, in a mounted Secret.
		if !strings.HasPrefix(entry.Name(), "..") {
			names = append(names, fmt.Sprintf("%q", entry.Name()))
		}
	}
	if len(names) == 0 {
		return dir + " is empty"
	}
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return dir + " holds " + strings.Join(names, ", ")
}
