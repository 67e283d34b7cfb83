// Package version identifies this build.
package version

import (
	"cmp"
	"runtime/debug"
	"strings"

	"golang.org/x/mod/module"
)

// Kubernetes is the version of the cloud-provider framework.
const Kubernetes = "v1.37.2"

// These default to Go's build info, and may be set with -ldflags -X.
var (
	// Release is Hawser's own version, without a leading v.
	Release string
	// Commit ends in -dirty if files were modified.
	Commit string
)

func init() {
	var release, commit string
	if info, ok := debug.ReadBuildInfo(); ok {
		release, commit = recorded(info)
	}
	Release, Commit = cmp.Or(Release, release, "0.0.0-dev"), cmp.Or(Commit, commit, "unknown")
}

// String formats the version like a Kubernetes component's.
func String() string { return Kubernetes + "+hawser." + Release }

func recorded(info *debug.BuildInfo) (release, commit string) {
	version, _, _ := strings.Cut(info.Main.Version, "+")
	if number, known := strings.CutPrefix(version, "v"); known {
		release = number
	}
	// A downloaded module has no VCS info, but a pseudo-version names its commit.
	commit, _ = module.PseudoVersionRev(version)
	dirty := ""
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			commit = setting.Value
		case setting.Key == "vcs.modified" && setting.Value == "true":
			dirty = "-dirty"
		}
	}
	return release, commit + dirty
}
