package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// MaxSize is the size in bytes past which a cloud-config is refused.
const MaxSize = 64 << 10

// Load reads and parses the file. Its errors are one line that names the path.
func Load(path string) (*Config, error) {
	data, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cloud-config %s does not exist; %s; a mounted Secret's key becomes the file's name, "+
			"so create the Secret with --from-file=%s=YOUR_FILE, or change --cloud-config",
			path, neighbours(filepath.Dir(path)), filepath.Base(path))
	}
	if err != nil {
		return nil, fmt.Errorf("cloud-config cannot be read: %w", err)
	}
	config, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("cloud-config %s: %w", path, err)
	}
	return config, nil
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

func neighbours(dir string) string {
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
