// Package version says which build of Hawser this is.
package version

import "runtime/debug"

// Kubernetes is the release whose cloud-provider framework Hawser is built on.
const Kubernetes = "v1.37.2"

// Release is Hawser's own version, without a leading v. A build sets it with
// -ldflags "-X hawser.io/hawser/internal/version.Release=X.Y.Z".
var Release = "0.0.0-dev"

// String is the version in the shape that tools expect of a Kubernetes component.
func String() string { return Kubernetes + "+hawser." + Release }

// Commit is the revision that the Go tool recorded, or "unknown" for a build outside a repository.
func Commit() string {
	commit, suffix := "unknown", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			switch {
			case setting.Key == "vcs.revision":
				commit = setting.Value
			case setting.Key == "vcs.modified" && setting.Value == "true":
				suffix = "-dirty"
			}
		}
	}
	return commit + suffix
}
