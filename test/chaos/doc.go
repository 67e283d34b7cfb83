// Package chaos holds the tests that interrupt the Huawei provider: at every cloud call in turn, and in random
// histories of edits and faults. Both run in virtual time, and judge the cloud by one model of what it should hold.
package chaos
