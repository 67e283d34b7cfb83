package view

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
)

// secrets reads the Secrets that Services name, and watches each by its name. It never lists them, and
// keeps none in memory.
type secrets struct {
	ctx     context.Context
	client  kubernetes.Interface
	changed func(service types.NamespacedName)

	mu sync.Mutex
	// watches is keyed by Service, then by Secret.
	watches map[types.NamespacedName]map[string]context.CancelFunc
}

func secretKey(secret string, service types.NamespacedName) types.NamespacedName {
	if namespace, name, ok := strings.Cut(secret, "/"); ok {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{Namespace: service.Namespace, Name: secret}
}

// read returns an entry for each name, even if it also returns a transient failure.
func (s *secrets) read(ctx context.Context, service types.NamespacedName, names []string) (found map[string]cloud.Secret, failure error) {
	s.follow(service, names)
	found = map[string]cloud.Secret{}
	for _, name := range names {
		at := secretKey(name, service)
		// No logger: the verbosity can be raised at run time, and client-go then logs the reply.
		secret, err := s.client.CoreV1().Secrets(at.Namespace).Get(klog.NewContext(ctx, klog.Logger{}), at.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			found[name] = cloud.Secret{Err: errors.New("there is no such Secret")}
		case apierrors.IsForbidden(err):
			found[name] = cloud.Secret{Err: errors.New("the controller may not read it (grant get on secrets, in the chart with features.tlsSecretNamespaces)")}
		case err != nil:
			failure = fmt.Errorf("reading Secret %s: %w", name, err)
			found[name] = cloud.Secret{Err: failure}
		default:
			found[name] = cloud.Secret{Type: secret.Type, Data: secret.Data, Version: secret.ResourceVersion}
		}
	}
	return found, failure
}

func (s *secrets) follow(service types.NamespacedName, names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	watches := s.watches[service]
	for name, cancel := range watches {
		if !slices.Contains(names, name) {
			cancel()
			delete(watches, name)
		}
	}
	if len(names) == 0 {
		delete(s.watches, service)
		return
	}
	if watches == nil {
		watches = map[string]context.CancelFunc{}
		s.watches[service] = watches
	}
	for _, name := range names {
		if watches[name] == nil {
			var ctx context.Context
			ctx, watches[name] = context.WithCancel(s.ctx)
			go s.watch(ctx, service, secretKey(name, service))
		}
	}
}

// watch only triggers syncs. Each new watch begins with the Secret's current state, so no change is missed.
func (s *secrets) watch(ctx context.Context, service, secret types.NamespacedName) {
	only := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", secret.Name).String()}
	pause := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.2, Steps: 8, Cap: time.Minute}.DelayFunc()
	_ = pause.Until(ctx, true, true, func(ctx context.Context) (done bool, _ error) {
		w, err := s.client.CoreV1().Secrets(secret.Namespace).Watch(ctx, only)
		if apierrors.IsForbidden(err) {
			klog.FromContext(ctx).Info("A Secret cannot be watched, so changes to it apply at the next drift check", "secret", secret)
			return true, nil
		}
		if err == nil {
			defer w.Stop()
			defer context.AfterFunc(ctx, w.Stop)()
			for range w.ResultChan() {
				s.changed(service)
			}
		}
		return false, nil
	})
}
