package panics

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
)

func TestAPanicInAGoroutineIsAnErrorWithItsStackInTheLog(t *testing.T) {
	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
	var g Group
	g.Go(klog.NewContext(t.Context(), logger), func() error { panic("an odd reply") })
	assert.ErrorContains(t, g.Wait(), "an odd reply")
	assert.Contains(t, logger.GetSink().(ktesting.Underlier).GetBuffer().String(), "panics_test.go")
}
