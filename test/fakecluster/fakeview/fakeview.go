// Package fakeview starts a [view.View] on a fake cluster. It is apart from package fakecluster
// so that the tests of view and defaults can import that one.
package fakeview

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"

	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/test/fakecluster"
)

// Connect fills in the client, the Node informer and the watcher of defaults, which run until ctx is done.
func Connect(ctx context.Context, c *fakecluster.Cluster, source defaults.Source, o view.Options) (view.Options, error) {
	watcher, err := defaults.Watch(ctx, c, source, c.Events)
	if err != nil {
		return o, err
	}
	o.Client = c
	o.Defaults = watcher
	o.Nodes = coreinformers.NewNodeInformer(c, 0, nil)
	go o.Nodes.RunWithContext(ctx)
	return o, nil
}

// Start starts a View that reports changes to nobody, as a command's does.
func Start(ctx context.Context, connected view.Options) (*view.View, error) {
	ignore := func(types.NamespacedName) {}
	return view.Start(ctx, connected, view.Handlers{Service: ignore, Input: ignore, Certificate: ignore, All: func() {}})
}

// ConnectAndStart is [Connect] and [Start] for a cluster that has no ConfigMap of defaults.
func ConnectAndStart(ctx context.Context, c *fakecluster.Cluster, o view.Options) (*view.View, error) {
	o, err := Connect(ctx, c, defaults.Source{Table: o.Traits.Settings}, o)
	if err != nil {
		return nil, err
	}
	return Start(ctx, o)
}
