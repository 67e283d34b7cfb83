package view

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
)

// RootCAConfigMap is the ConfigMap that Kubernetes publishes in every namespace, and deletes with it.
// Its UID stands for the namespace's, since the role of cloud-provider-huaweicloud cannot read Namespaces.
const RootCAConfigMap = "kube-root-ca.crt"

// namespaceID identifies the namespace that the Service was created in. It reads no cache, which could show an earlier one.
func (v *View) namespaceID(ctx context.Context, service *corev1.Service) (cloud.NamespaceID, error) {
	core := v.Client.CoreV1()
	published, err := core.ConfigMaps(service.Namespace).Get(ctx, RootCAConfigMap, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return cloud.NamespaceID{WhyUnknown: "its namespace has no ConfigMap " + RootCAConfigMap + ", as when the namespace is being deleted"}, nil
	case apierrors.IsForbidden(err):
		return cloud.NamespaceID{WhyUnknown: "the controller may not get the ConfigMap " + RootCAConfigMap + ", which the chart's ClusterRole allows"}, nil
	case err != nil:
		return cloud.NamespaceID{}, fmt.Errorf("reading the ConfigMap %s, which identifies the namespace: %w", RootCAConfigMap, err)
	}
	id := cloud.NamespaceID{UID: string(published.UID)}
	if published.CreationTimestamp.Before(&service.CreationTimestamp) {
		return id, nil
	}
	// A Service that has lost its finalizer can be cleaned up after when a new namespace already has the name.
	current, err := core.Services(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return cloud.NamespaceID{}, fmt.Errorf("reading the Service again, to identify its namespace: %w", err)
	case err != nil || current.UID != service.UID:
		return cloud.NamespaceID{WhyUnknown: "it is gone, and its namespace may have been created again since"}, nil
	}
	return id, nil
}
