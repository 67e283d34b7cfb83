package cloudconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Notes collects what is wrong with a file, so that all of it is reported at once.
type Notes struct {
	Warnings []string
	problems []string
}

// Warn notes something that does not stop the controller.
func (n *Notes) Warn(format string, args ...any) {
	n.Warnings = append(n.Warnings, fmt.Sprintf(format, args...))
}

// Refuse notes something that makes the file unusable.
func (n *Notes) Refuse(format string, args ...any) {
	n.problems = append(n.problems, fmt.Sprintf(format, args...))
}

// Invalid refuses a value. shown must be safe to print, and want completes "set it to".
func (n *Notes) Invalid(place, shown, want string) {
	n.Refuse("%s has the invalid value %s: set it to %s", place, shown, want)
}

// Missing reports that a required value is absent.
func (n *Notes) Missing(place, want string) { n.Refuse("%s is missing: set it to %s", place, want) }

// Err is nil unless something was refused.
func (n *Notes) Err() error {
	if len(n.problems) == 0 {
		return nil
	}
	// A warning about a misspelt key often explains a missing one.
	return errors.New(strings.Join(slices.Concat(n.problems, n.Warnings), "; "))
}
