package api

import (
	"context"
	"time"

	"hawser.io/hawser/internal/provider/oci/config"
)

// ManagedCertificate is a certificate of the Certificates service. Load balancers serve its current version.
type ManagedCertificate struct {
	ID      string `json:"id"`
	State   string `json:"lifecycleState"`
	Current struct {
		Validity struct {
			NotBefore time.Time `json:"timeOfValidityNotBefore"`
			NotAfter  time.Time `json:"timeOfValidityNotAfter"`
		} `json:"validity"`
	} `json:"currentVersion"`
}

// Key returns the id.
func (c ManagedCertificate) Key() string { return c.ID }

// Usable reports whether a listener can be given the certificate. One that is being renewed can.
func (c ManagedCertificate) Usable() bool { return c.State == "ACTIVE" || c.State == "UPDATING" }

// ManagedCertificate reads a certificate's state and dates, and none of its content.
func (c *Client) ManagedCertificate(ctx context.Context, id string) (ManagedCertificate, error) {
	return one[ManagedCertificate](ctx, c, service(config.Certificates).get("GetCertificate", "certificates", id), nil)
}
