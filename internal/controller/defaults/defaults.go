// Package defaults follows the ConfigMap of cluster-wide defaults. It keeps the last good values while the ConfigMap
// is broken, and the protective ones when it is gone. Defaults that cannot be read are unknown, never empty.
package defaults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"hawser.io/hawser/internal/controller/informer"
	"hawser.io/hawser/internal/setting"
)

const (
	// pollPeriod is how often the informers' errors are checked, and a failed request for the Lease is retried.
	pollPeriod = 2 * time.Second
	// recordPeriod is how soon the record is back after somebody has deleted the Lease.
	recordPeriod = time.Minute
)

// Source says where a provider's defaults are.
type Source struct {
	// ConfigMaps are the candidates in the previous controller's order. One is chosen; they are never merged.
	// The last is in a namespace that only the cluster's operator controls.
	ConfigMaps []types.NamespacedName
	// Namespace is the value of --config-namespace: that of one of the ConfigMaps, or empty.
	Namespace string
	// Lease holds the [Record].
	Lease types.NamespacedName
	Table *setting.Table
}

func (s Source) trusted() string { return s.ConfigMaps[len(s.ConfigMaps)-1].Namespace }

// Watcher holds the defaults that are in force.
type Watcher struct {
	client    kubernetes.Interface
	source    Source
	recorder  record.EventRecorder
	informers []*informer.Informer

	// refreshing is held by refresh, which calls the API server, and guards the fields below it.
	refreshing sync.Mutex
	persist    bool
	// record is nil until the Lease has been read. written is zero while record is unsaved.
	record  *Record
	written time.Time

	mu       sync.Mutex
	decision decision
	onChange []func(*setting.Defaults)
}

// Watch returns once the ConfigMap has been read or that has failed, and follows it until ctx ends. It writes only events.
func Watch(ctx context.Context, client kubernetes.Interface, source Source, recorder record.EventRecorder) (*Watcher, error) {
	w := &Watcher{client: client, source: source, recorder: recorder}
	if len(source.ConfigMaps) == 0 {
		w.decision.defaults = &setting.Defaults{}
		return w, nil
	}
	changes := make(chan struct{}, 1)
	changed := func(any) {
		select {
		case changes <- struct{}{}:
		default:
		}
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, obj any) { changed(obj) }}
	var tried []cache.InformerSynced
	for _, name := range source.ConfigMaps {
		configMaps := informer.New(client, client.CoreV1().ConfigMaps(name.Namespace), informer.Options{
			Resource: "configmaps in the namespace " + name.Namespace, Example: &corev1.ConfigMap{},
			FieldSelector: fields.OneTermEqualSelector("metadata.name", name.Name).String(),
		})
		if _, err := configMaps.AddEventHandler(handler); err != nil {
			return nil, fmt.Errorf("watching ConfigMap %s: %w", name, err)
		}
		w.informers = append(w.informers, configMaps)
		tried = append(tried, configMaps.Tried)
		go configMaps.RunWithContext(ctx)
	}
	if err := informer.Await(ctx, tried...); err != nil {
		return nil, err
	}
	w.refresh(ctx)
	go w.follow(ctx, changes)
	return w, nil
}

// Persist makes the Watcher save the [Record] from now on. Commands do not call it.
func (w *Watcher) Persist(ctx context.Context) {
	if len(w.informers) == 0 {
		return
	}
	w.refreshing.Lock()
	w.persist = true
	w.refreshing.Unlock()
	w.refresh(ctx)
}

// Current returns the defaults in force. They are nil while they are unknown, and then why gives the cause and the remedy.
func (w *Watcher) Current() (defaults *setting.Defaults, why string) {
	d := w.latest()
	return d.defaults, d.why
}

// Warning describes what the operator should fix, such as kept values or a second ConfigMap.
func (w *Watcher) Warning() string { return w.latest().warning() }

// Err is set while the chosen ConfigMap cannot be listed or watched.
func (w *Watcher) Err() error { return w.latest().from.err }

// Origin returns the name and the problems of the chosen ConfigMap, or nothing if it holds no defaults.
func (w *Watcher) Origin() (name string, findings []setting.Finding) {
	d := w.latest()
	if !d.from.hasDefaults() {
		return "", nil
	}
	return d.from.String(), d.findings
}

// OnChange calls notify at once, and again whenever the result of Current or Warning changes.
func (w *Watcher) OnChange(notify func(*setting.Defaults)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.onChange = append(w.onChange, notify)
	notify(w.decision.defaults)
}

func (w *Watcher) latest() decision {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.decision
}

func (w *Watcher) follow(ctx context.Context, changes <-chan struct{}) {
	poll := time.Tick(pollPeriod)
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes:
		case <-poll:
		}
		w.refresh(ctx)
	}
}

func (w *Watcher) refresh(ctx context.Context) {
	w.refreshing.Lock()
	defer w.refreshing.Unlock()
	before := w.latest()
	in := inputs{source: w.source, candidates: w.candidates(), last: before.defaults}
	in.record, in.recordErr = w.recorded(ctx)
	now := in.decide()
	recordErr := cmp.Or(in.recordErr, w.saveRecord(ctx, now.record))
	if ctx.Err() != nil {
		return
	}
	if w.persist && recordErr != nil && len(w.source.Table.Protective(now.defaults)) > 0 {
		now.warn("protective defaults would not outlive the ConfigMap and a restart: %v", recordErr)
	}
	w.report(before, now)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.decision = now
	if now.defaults.Equal(before.defaults) && now.why == before.why && now.warning() == before.warning() {
		return
	}
	for _, notify := range w.onChange {
		notify(now.defaults)
	}
}

func (w *Watcher) candidates() []candidate {
	candidates := make([]candidate, len(w.informers))
	for i, configMaps := range w.informers {
		p := candidate{NamespacedName: w.source.ConfigMaps[i], unknown: !configMaps.HasSynced(), err: configMaps.Err()}
		if p.unknown && p.err == nil {
			p.err = errors.New("its listing has not arrived yet")
		}
		if obj, exists, _ := configMaps.GetStore().GetByKey(p.String()); exists {
			p.configMap = obj.(*corev1.ConfigMap)
		}
		candidates[i] = p
	}
	return candidates
}

func (w *Watcher) recorded(ctx context.Context) (Record, error) {
	if w.record == nil {
		found, err := ReadRecord(ctx, w.client, w.source.Lease)
		if err != nil {
			return Record{}, err
		}
		w.record = &found
	}
	return *w.record, nil
}

// saveRecord writes the record to the Lease. A nil next keeps the current record.
func (w *Watcher) saveRecord(ctx context.Context, next *Record) error {
	if next != nil && !next.equal(*w.record) {
		w.record, w.written = next, time.Time{}
	}
	if !w.persist || w.record == nil || w.record.Namespace == "" || time.Since(w.written) < recordPeriod {
		return nil
	}
	if err := writeRecord(ctx, w.client, w.source.Lease, *w.record); err != nil {
		return err
	}
	w.written = time.Now()
	return nil
}
