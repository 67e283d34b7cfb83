package view

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func TestANamespaceIsIdentifiedOnlyIfItIsTheServices(t *testing.T) {
	created := time.Now()
	meta := func(name string, uid types.UID, after time.Duration) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "shop", Name: name, UID: uid, CreationTimestamp: metav1.NewTime(created.Add(after))}
	}
	service, namesake := &corev1.Service{ObjectMeta: meta("web", "first", 0)}, &corev1.Service{ObjectMeta: meta("web", "second", time.Hour)}
	older := &corev1.ConfigMap{ObjectMeta: meta(RootCAConfigMap, "ca", -time.Second)}
	younger := &corev1.ConfigMap{ObjectMeta: meta(RootCAConfigMap, "ca", time.Second)}
	for name, c := range map[string]struct {
		objects          []runtime.Object
		failure          error
		uid, why, failed string
	}{
		"older than a Service that is gone":      {objects: []runtime.Object{older}, uid: "ca"},
		"younger than a Service that exists":     {objects: []runtime.Object{younger, service}, uid: "ca"},
		"younger than a Service that is gone":    {objects: []runtime.Object{younger}, why: "may have been created again"},
		"younger than a Service with a namesake": {objects: []runtime.Object{younger, namesake}, why: "may have been created again"},
		"missing":                                {objects: []runtime.Object{service}, why: "has no ConfigMap kube-root-ca.crt"},
		"forbidden":                              {failure: apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("no")), why: "may not get"},
		"unreachable":                            {failure: errors.New("no answer"), failed: "no answer"},
	} {
		t.Run(name, func(t *testing.T) {
			client := fake.NewClientset(c.objects...)
			client.PrependReactor("get", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) { return c.failure != nil, nil, c.failure })
			id, err := (&View{Options: Options{Client: client}}).namespaceID(t.Context(), service)
			if c.failed != "" {
				require.ErrorContains(t, err, c.failed)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.uid, id.UID)
			require.Contains(t, id.WhyUnknown, c.why)
		})
	}
}
