// Package chaos holds the tests that interrupt each provider: at every cloud call in turn, and in random histories of
// edits and faults. Both run in virtual time, and judge the cloud by one model of what it should hold. An adapter for
// each provider spells a Service, reads the cloud and works its console.
package chaos
