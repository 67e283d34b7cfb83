package view

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"hawser.io/hawser/internal/cloud"
)

func (v *View) watchConfigMaps(ctx context.Context, namespace string, only metav1.ListOptions) (watch.Interface, error) {
	return v.Client.CoreV1().ConfigMaps(namespace).Watch(ctx, only)
}

// readConfigMaps is [View.readSecrets] for the ConfigMaps that a Service names.
func (v *View) readConfigMaps(ctx context.Context, service types.NamespacedName, names []string) (found map[string]cloud.ConfigMap, failure error) {
	v.configMaps.follow(service, names)
	found = map[string]cloud.ConfigMap{}
	for _, name := range names {
		configMap, err := v.Client.CoreV1().ConfigMaps(service.Namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			err = fmt.Errorf("there is no such ConfigMap; create it in namespace %s", service.Namespace)
		case apierrors.IsForbidden(err):
			err = fmt.Errorf("the controller may not read the ConfigMap; grant it get and watch on configmaps in namespace %s, "+
				"in the chart with features.certificateMapNamespaces", service.Namespace)
		case err != nil:
			err = fmt.Errorf("reading ConfigMap %s: %w", name, err)
			failure = errors.Join(failure, err)
		default:
			found[name] = cloud.ConfigMap{Data: configMap.Data, Version: configMap.ResourceVersion}
			continue
		}
		found[name] = cloud.ConfigMap{Err: err}
	}
	return found, failure
}
