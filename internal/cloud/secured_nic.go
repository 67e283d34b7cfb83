package cloud

// SecuredNIC is a network interface as a listing of security groups shows it.
type SecuredNIC struct {
	// Server is the id of the server that it is on.
	Server string
	Groups []string
}
