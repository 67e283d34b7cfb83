package apply

import (
	"context"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
)

// renewalTime is how long after its upload a renewal is expected to delete the old certificate.
const renewalTime = 5 * time.Second

// uploadCertificate takes a full quota for a wait while other renewals are under way. Each holds two places until it has ended.
func (r *run) uploadCertificate(ctx context.Context, w diff.CreateCertificate) error {
	created, err := r.Certificates.Create(ctx, w.Fields)
	if err == nil {
		r.uploaded[w.Secret] = created.ID
		r.lastUpload.Store(new(time.Now()))
		return nil
	}
	last := r.lastUpload.Load()
	if cloud.Is(err, cloud.QuotaExceeded) && len(r.uploaded) == 0 && last != nil && time.Since(*last) < renewalTime {
		r.uploadWait = &cloud.Pending{What: "other renewals to make room in the account's quota of certificates", After: 500 * time.Millisecond, Paced: true}
		return r.uploadWait
	}
	return err
}
