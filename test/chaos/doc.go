// Package chaos holds the tests that interrupt each provider: at every cloud call in turn, and in random histories of
// edits, mistakes, faults and restores. Both run in virtual time, with the real reconcile loop, locks and
// orphan sweep. They judge the cloud by one model of the objects that it should hold, and by real traffic against what
// each manifest means. An adapter for each provider spells a Service, reads the cloud and works its console.
package chaos
