// Package version says which build of Hawser this is.
package version

import (
	"cmp"
	"runtime/debug"
	"strings"

	"golang.org/x/mod/module"
)

// Kubernetes is the release whose cloud-provider framework Hawser is built on.
const Kubernetes = "v1.37.2"

// A build may set these with -ldflags -X. Otherwise they come from what the Go tool has recorded.
var (
	// Release is Hawser's own version, without a leading v.
	Release string
	// Commit is the revision, followed by -dirty if files had been changed.
	Commit string
)

func init() {
	var release, commit string
	if info, ok := debug.ReadBuildInfo(); ok {
		release, commit = recorded(info)
	}
	Release, Commit = cmp.Or(Release, release, "0.0.0-dev"), cmp.Or(Commit, commit, "unknown")
}

// String is the version in the shape that tools expect of a Kubernetes component.
func String() string { return Kubernetes + "+hawser." + Release }

func recorded(info *debug.BuildInfo) (release, commit string) {
	version, _, _ := strings.Cut(info.Main.Version, "+")
	if number, known := strings.CutPrefix(version, "v"); known {
		release = number
	}
	// A module that was downloaded has no repository, but a version between two tags names its commit.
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
