// Package defaults follows the ConfigMap of cluster-wide defaults, and keeps its last good values.
package defaults

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/setting"
)

// Source says where a provider's defaults are.
type Source struct {
	// ConfigMaps are tried in order. The first that exists counts, and they are never merged.
	ConfigMaps []types.NamespacedName
	Table      *setting.Table
}

// Watcher holds the defaults that are in force.
type Watcher struct {
	source   Source
	recorder record.EventRecorder
	stores   []cache.Store

	mu      sync.Mutex
	loaded  bool
	current *setting.Defaults
	broken  string
	version string
	// name is that of the ConfigMap that was last read, and findings what was wrong with it.
	name     string
	findings []setting.Finding
	onChange []func(*setting.Defaults)
}

// Watch returns once the ConfigMap has been read, and follows it until ctx ends.
func Watch(ctx context.Context, client kubernetes.Interface, source Source, recorder record.EventRecorder) (*Watcher, error) {
	w := &Watcher{source: source, recorder: recorder}
	var synced []cache.InformerSynced
	for _, name := range source.ConfigMaps {
		only := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name.Name).String()}
		if _, err := client.CoreV1().ConfigMaps(name.Namespace).List(ctx, only); apierrors.IsForbidden(err) {
			klog.FromContext(ctx).Info("Not using a ConfigMap of defaults: grant list and watch on it, then restart", "configMap", name)
			continue
		}
		informer := coreinformers.NewFilteredConfigMapInformer(client, name.Namespace, 0, nil, func(o *metav1.ListOptions) { o.FieldSelector = only.FieldSelector })
		changed := func(any) { w.reload(false) }
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, obj any) { changed(obj) },
		}); err != nil {
			return nil, fmt.Errorf("watching ConfigMap %s: %w", name, err)
		}
		w.stores, synced = append(w.stores, informer.GetStore()), append(synced, informer.HasSynced)
		go informer.RunWithContext(ctx)
	}
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		return nil, ctx.Err()
	}
	w.reload(true)
	return w, nil
}

// Current returns the defaults in force. They are nil if the ConfigMap has been broken since the
// start, and then why says what is wrong with it.
func (w *Watcher) Current() (defaults *setting.Defaults, why string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.current, w.broken
}

// Origin returns the ConfigMap's name, which is empty if there is none to read, and what is wrong with it.
func (w *Watcher) Origin() (name string, findings []setting.Finding) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.name, w.findings
}

// OnChange calls notify at once, and again whenever other defaults come into force.
func (w *Watcher) OnChange(notify func(*setting.Defaults)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.onChange = append(w.onChange, notify)
	notify(w.current)
}

func (w *Watcher) reload(first bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.loaded = w.loaded || first; !w.loaded {
		return
	}
	configMap := &corev1.ConfigMap{}
	for _, store := range w.stores {
		if items := store.List(); len(items) > 0 {
			configMap = items[0].(*corev1.ConfigMap)
			break
		}
	}
	if !first && configMap.ResourceVersion == w.version {
		return
	}
	w.version = configMap.ResourceVersion
	next, findings := w.source.Table.ParseDefaults(configMap.Data)
	w.report(configMap, findings)
	if next == nil || next.Equal(w.current) {
		return
	}
	w.current = next
	for _, notify := range w.onChange {
		notify(next)
	}
}

func (w *Watcher) report(configMap *corev1.ConfigMap, findings []setting.Finding) {
	consequence := "the last good values stay in force"
	if w.current == nil {
		consequence = "until then, existing load balancers keep their settings and none is created or deleted"
	}
	w.broken, w.name, w.findings = "", klog.KObj(configMap).String(), findings
	for _, f := range findings {
		reason, message := cloud.ReasonIgnoredSetting, f.String()
		if f.Severity == setting.Error {
			reason, message = cloud.ReasonInvalidDefaults, message+"; "+consequence
			w.broken = fmt.Sprintf("ConfigMap %s/%s: %s", configMap.Namespace, configMap.Name, message)
		}
		klog.InfoS("Problem in the ConfigMap of defaults", "configMap", klog.KObj(configMap), "problem", message)
		w.recorder.Event(configMap, corev1.EventTypeWarning, string(reason), message)
	}
}
