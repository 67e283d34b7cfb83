package api

import (
	"errors"
	"regexp"

	"hawser.io/hawser/internal/cloud"
)

var shapeWords = regexp.MustCompile(`(?i)\d+mbps|shape`)

// RefusesShape reports whether the cloud has turned down a fixed shape. Some tenancies have a limit of zero for it,
// and others do not offer it.
func RefusesShape(err error) bool {
	failure, ok := errors.AsType[*cloud.Error](err)
	return ok && cloud.Is(failure, cloud.QuotaExceeded, cloud.Invalid) && shapeWords.MatchString(failure.Message)
}
