// Package rotation reloads the credentials when the cloud-config changes. New ones are tested before they replace the old.
package rotation

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/process/metric"
	"hawser.io/hawser/internal/process/panics"
)

// period is far below the minute that the kubelet takes to update a mounted Secret.
const period = time.Second

// The pause after a failed trial doubles between these bounds. A provider whose cloud locks keys adds its own limit.
const firstPause, lastPause = time.Second, 30 * time.Second

var reloadFailed = metric.Gauge("hawser_credentials_reload_failed",
	"1 while this replica keeps its previous credentials, because the changed cloud-config is invalid or its credentials have not passed their trial.")

// File is one version of the cloud-config.
type File[C any] struct {
	Credentials C
	Method      string
	// NeedRestart names the settings that differ from those that the process started with.
	NeedRestart []string
}

// Validator tests new credentials, and puts them to use if they pass. It is retried after an error.
type Validator func(context.Context) error

// Source is a provider's cloud-config.
type Source[C comparable] struct {
	Path  string
	InUse C
	Parse func([]byte) (*File[C], error)
	// NewValidator must not call the cloud.
	NewValidator func(C) Validator
}

// Follow polls the path until ctx ends, which covers edits, renames and the kubelet's swap of a symbolic link.
func Follow[C comparable](ctx context.Context, source Source[C]) {
	f := &follower[C]{Source: source, logger: klog.FromContext(ctx).WithValues("file", source.Path)}
	wait.UntilWithContext(ctx, f.poll, period)
}

type follower[C comparable] struct {
	Source[C]
	logger klog.Logger

	// data and file are the last valid version.
	data []byte
	file *File[C]
	// fileFault is the last logged error of an invalid file.
	fileFault string
	// candidate is nil while the file holds the credentials in use.
	candidate *candidate[C]
}

// candidate is new credentials under trial. It survives other edits of the file, so that those do not reset its back-off.
type candidate[C any] struct {
	credentials C
	trial       Validator
	pause       time.Duration
	due         time.Time
	// fault is the cause that was last logged.
	fault string
}

func (f *follower[C]) poll(ctx context.Context) {
	file, err := cloudconfig.Load(f.Path, f.parse)
	if err != nil {
		reloadFailed.WithLabelValues().Set(1)
		if err.Error() != f.fileFault {
			f.logger.Error(err, "The changed cloud-config is not usable, so the last credentials stay in use")
		}
		f.fileFault = err.Error()
		return
	}
	f.fileFault = ""
	f.choose(file.Credentials)
	if f.candidate != nil && !time.Now().Before(f.candidate.due) {
		f.try(ctx, file.Method)
	}
	if f.candidate == nil {
		reloadFailed.WithLabelValues().Set(0)
	}
}

// parse skips a version that it has seen, since decrypting a key is too slow to repeat every second.
func (f *follower[C]) parse(data []byte) (*File[C], error) {
	if f.file != nil && bytes.Equal(data, f.data) {
		return f.file, nil
	}
	file, err := f.Parse(data)
	if err != nil {
		return nil, err
	}
	logged := f.file != nil && slices.Equal(file.NeedRestart, f.file.NeedRestart)
	if len(file.NeedRestart) > 0 && !logged {
		f.logger.Info("These changes to the cloud-config need a restart", "keys", file.NeedRestart)
	}
	f.data, f.file = data, file
	return file, nil
}

func (f *follower[C]) choose(credentials C) {
	switch {
	case f.InUse == credentials:
		if f.candidate != nil {
			f.logger.Info("The cloud-config holds the credentials in use again")
		}
		f.candidate = nil
	case f.candidate == nil || f.candidate.credentials != credentials:
		f.candidate = &candidate[C]{credentials: credentials, trial: f.NewValidator(credentials)}
	}
}

func (f *follower[C]) try(ctx context.Context, method string) {
	c := f.candidate
	err := panics.Catch(ctx, func() error { return c.trial(ctx) })
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		f.InUse, f.candidate = c.credentials, nil
		f.logger.Info("Reloaded the credentials", "method", method)
		return
	}
	reloadFailed.WithLabelValues().Set(1)
	c.pause = min(max(2*c.pause, firstPause), lastPause)
	c.due = time.Now().Add(c.pause)
	fault := cloud.Describe(rootCause(err))
	if fault != c.fault {
		f.logger.Error(err, verdict(err)+", so the last credentials stay in use; do not delete them", "method", method)
	}
	c.fault = fault
}

func verdict(err error) string {
	switch {
	case cloud.Is(err, cloud.Unauthenticated, cloud.Invalid):
		return "The cloud refuses the changed credentials"
	case cloud.Is(err, cloud.Forbidden):
		return "The changed credentials lack a permission"
	}
	return "The changed credentials could not be tried yet"
}

// rootCause returns the innermost cloud error. A circuit breaker wraps that same error while it holds calls back.
func rootCause(err error) error {
	for {
		inner, ok := errors.AsType[*cloud.Error](errors.Unwrap(err))
		if !ok {
			return err
		}
		err = inner
	}
}
