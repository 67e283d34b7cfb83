// Package cloud is the seam between the core and the providers. The core hands a provider a
// [Snapshot] of the cluster and gets back a [Plan] of steps that describe themselves. Neither side
// sees the other's client.
package cloud
