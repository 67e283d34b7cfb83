package diff

import (
	"maps"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// These name a listener's certificates in its changes.
const certificateField, sniField = "certificate", "SNI certificates"

// OnlyRenews reports whether the changes upload certificates, put them on listeners, delete old ones, and do nothing else.
func OnlyRenews(changes []Change) (uploads bool) {
	for _, c := range changes {
		switch w := c.Write.(type) {
		case CreateCertificate:
			uploads = true
		case DeleteCertificate:
		case UpdateListener:
			otherField := func(change cloud.Change) bool { return change.Field != certificateField && change.Field != sniField }
			newlyNamed := func(ref state.CertificateRef) bool { return ref.Secret == "" && !w.Has.Serves(ref.ID) }
			if slices.ContainsFunc(c.Changes, otherField) || slices.ContainsFunc(w.Want.TLS.Refs(), newlyNamed) {
				return false
			}
		default:
			return false
		}
	}
	return uploads
}

func uploadStep(secret string) cloud.StepID { return cloud.StepID("upload " + secret) }

// uploadCertificates uploads those that a listener refers to. Unused ones are deleted first, to make room.
func (d *differ) uploadCertificates() {
	d.uploaded, d.uploading = map[string]string{}, map[string]string{}
	for _, c := range d.want.Certificates {
		d.uploaded[c.Secret] = d.have.Uploaded(c)
	}
	wanted := slices.Collect(maps.Values(d.uploaded))
	for _, c := range d.have.Certificates {
		if len(d.have.UsedBy[c.ID]) == 0 && !slices.Contains(wanted, c.ID) && !d.want.Keep.Has(c.ID) {
			d.add(cloud.Step{Verb: cloud.Delete, Resource: "certificate " + c.ID}, DeleteCertificate{Certificate: c})
		}
	}
	for _, c := range d.want.Certificates {
		refersToIt := func(l state.Listener) bool {
			return slices.ContainsFunc(l.TLS.Refs(), func(ref state.CertificateRef) bool { return ref.Secret == c.Secret })
		}
		if d.uploaded[c.Secret] != "" || !slices.ContainsFunc(d.want.Listeners, refersToIt) {
			continue
		}
		d.uploading[c.Secret] = newID
		step := cloud.Step{Verb: cloud.Create, Resource: "certificate", Changes: cloud.Changes{{Field: "Secret", To: c.Secret}}, ID: uploadStep(c.Secret)}
		d.add(step, CreateCertificate{Secret: c.Secret, Fields: model.CertificateFields{
			Name:                d.want.Owner.ShortMark() + " " + c.Digest,
			Description:         d.want.Owner.Mark(),
			Type:                "server",
			Domains:             c.Domains,
			Chain:               c.Chain,
			PrivateKey:          c.PrivateKey,
			EnterpriseProjectID: d.want.EnterpriseProjectID,
		}})
	}
}
