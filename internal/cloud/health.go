package cloud

// PortHealth counts the members of one port by the result of the cloud's health check.
type PortHealth struct {
	Port Port
	// Members leaves out the members that are meant to fail, such as nodes without a pod under externalTrafficPolicy: Local.
	Members int
	// Healthy members pass the health check, and Failing ones fail it. The cloud has no result for the rest.
	Healthy, Failing int
	// Unchecked is set if the port has members but no health check, so that their health is never known.
	Unchecked bool
}
