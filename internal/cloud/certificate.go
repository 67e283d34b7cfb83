package cloud

import "time"

// ServedCertificate is a server certificate that a listener presents to clients, by default or through SNI.
type ServedCertificate struct {
	// Name is the Secret that the certificate came from, or else its id or name in the cloud.
	Name     string    `json:"name"`
	NotAfter time.Time `json:"notAfter"`
}
