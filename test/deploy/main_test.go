// Package deploy tests what is shipped: the image, the chart, the manifests and the admission policy.
package deploy

import (
	"os"
	"testing"

	"hawser.io/hawser/test/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
