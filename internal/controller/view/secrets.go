package view

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
)

func (v *View) watchSecrets(ctx context.Context, namespace string, only metav1.ListOptions) (watch.Interface, error) {
	return v.Client.CoreV1().Secrets(namespace).Watch(ctx, only)
}

// readSecrets returns an entry for each name, even if it also returns a transient failure.
func (v *View) readSecrets(ctx context.Context, service types.NamespacedName, names []string) (found map[string]cloud.Secret, failure error) {
	v.secrets.follow(service, names)
	found = map[string]cloud.Secret{}
	for _, name := range names {
		at := objectKey(name, service)
		// No logger: the verbosity can be raised at run time, and client-go then logs the reply.
		secret, err := v.Client.CoreV1().Secrets(at.Namespace).Get(klog.NewContext(ctx, klog.Logger{}), at.Name, metav1.GetOptions{})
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
