// Package cloud is the interface between the controllers and the providers. A provider gets a [Snapshot] of the cluster
// and returns a [Plan] of steps. Neither side sees the other's client.
package cloud
