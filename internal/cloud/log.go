package cloud

import (
	"context"

	"k8s.io/klog/v2"
)

// WithReason adds a reason to the log lines of later cloud writes.
func WithReason(ctx context.Context, reason string) context.Context {
	return klog.NewContext(ctx, klog.FromContext(ctx).WithValues("reason", reason))
}
