// Package compat tests the move from kubernetes-sigs/cloud-provider-huaweicloud, the incumbent, and back.
package compat

import (
	"os"
	"testing"

	"hawser.io/hawser/test/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
