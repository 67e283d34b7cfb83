// Package nodes tests the Node, route and group controllers together. They are the real ones, on a real provider and
// its simulated cloud, with a fake API server and simple kubelets, in virtual time.
package nodes
