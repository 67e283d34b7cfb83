package cloud

import (
	"context"

	"k8s.io/klog/v2"
)

// WithReason puts the reason for the cloud writes that follow into their log lines.
func WithReason(ctx context.Context, reason string) context.Context {
	return klog.NewContext(ctx, klog.FromContext(ctx).WithValues("reason", reason))
}
