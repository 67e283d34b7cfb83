package lb

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

const maxBundle = 32 << 10

// certificate is the bundle for an LB's listeners, or for its backend sets.
type certificate struct {
	// Name is empty without a Secret.
	api.Certificate
	// managed is the id of a certificate of the Certificates service, which a listener can have in place of a bundle.
	managed string
	secret  string
	// upload is set if the LB lacks it. missing is set if the Secret is unusable, and no valid certificate is in service.
	upload, missing bool
}

func (c certificate) renewed(has *api.TLS) *api.TLS {
	want := ptr.Deref(has, api.TLS{})
	switch {
	case hasBundle(has) && c.Name != "":
		want.Certificate = c.Name
	case len(want.Managed) > 0 && c.managed != "":
		want.Managed = []string{c.managed}
	default:
		return has
	}
	return &want
}

// hasBundle is false for plain text, and for certificates of the Certificates service.
func hasBundle(t *api.TLS) bool { return t != nil && t.Certificate != "" }

// manualTLS reports whether TLS was set up outside Hawser and Oracle's controller.
func (p *planner) manualTLS(t *api.TLS) bool {
	if !hasBundle(t) {
		return t != nil
	}
	if _, ours := p.unmarkedName(t.Certificate); ours || slices.Contains(p.own.certificates, t.Certificate) {
		return false
	}
	// Oracle's controller uploads a key pair under the Secret's name, and never verifies peers.
	return p.onExistingLB || t.VerifyPeer || len(t.Authorities) > 0 || p.balancer.Certificates[t.Certificate].Chain == ""
}

// listenerTLS and setTLS return nil for manual TLS that no annotation overrides.
func (p *planner) listenerTLS(port *portPlan) *api.TLS {
	if p.wasMapped(port) {
		return port.listener.TLS
	}
	return p.managedTLS(port, port.listener.TLS, p.spec.Listeners.Front)
}
func (p *planner) setTLS(port *portPlan) *api.TLS {
	return p.managedTLS(port, port.set.TLS, p.spec.Listeners.Back)
}

func (p *planner) managedTLS(port *portPlan, has *api.TLS, asked spec.TLS) *api.TLS {
	if p.manualTLS(has) && (!port.TLS || !asked.On()) {
		return nil
	}
	return has
}

func (p *planner) renewedSetTLS(port *portPlan) *api.TLS {
	return cmp.Or(p.backendCert.renewed(p.setTLS(port)), port.set.TLS)
}

// noteSuite warns when a write replaces a cipher suite that the cloud returns but refuses in an update.
// key is the annotation that names a suite for this side.
func (p *planner) noteSuite(step *cloud.Step, read, sent *api.TLS, key string) {
	if read == nil || read.CipherSuite == sent.CipherSuite {
		return
	}
	step.Changes = append(step.Changes, cloud.Change{Field: "cipher suite", From: read.CipherSuite, To: sent.CipherSuite})
	problem := cloud.Warning(cloud.ReasonIgnoredSetting, "the cloud takes no update with the cipher suite %s, so %s gets %s; "+
		"name another as CipherSuiteName in %s", read.CipherSuite, step.Resource, sent.CipherSuite, key)
	problem.Transient = true
	p.plan.Report(problem)
}

// resolveCertificate compares content, so that an adopted bundle stays whatever its name. While the Secret is
// unusable, the certificate in service stays.
func (p *planner) resolveCertificate(asked spec.TLS, side func(*portPlan) *api.TLS) certificate {
	if asked.Secret == nil {
		return certificate{}
	}
	var inUse []string
	for _, port := range p.ports {
		if t := side(port); hasBundle(t) {
			inUse = append(inUse, t.Certificate)
		}
	}
	if p.frozen && len(inUse) == 0 {
		return certificate{}
	}
	secret := p.snapshot.Secrets[asked.Secret.Ref()]
	bundle, err := api.Certificate{}, errors.New("its namespace does not share it")
	remedy := fmt.Sprintf("; have %s added to loadBalancer.sharedSecretNamespaces in the cloud-config, or name a Secret in namespace %s",
		asked.Secret.Namespace, p.owner.Namespace)
	if !asked.Secret.Forbidden {
		bundle, err = bundleOf(secret)
		remedy = "; provide a Secret with tls.crt and tls.key in namespace " + asked.Secret.Namespace
	}
	if outdated := secret.CheckDates(time.Now()); err == nil && outdated != nil {
		err, remedy = fmt.Errorf("the Secret %w", outdated), ""
	}
	if err != nil {
		// Oracle's controller reads Secrets in any namespace, and names the bundle after the Secret. Such a bundle stays, with no problem reported.
		if adopted := asked.Secret.Forbidden && slices.Contains(inUse, asked.Secret.Name); !adopted {
			p.block(cloud.ReasonInvalidSetting, "%s=%q: %v%s", asked.Secret.Key, asked.Secret.Text, err, remedy)
		}
		if len(inUse) == 0 {
			return certificate{missing: true}
		}
		// A new listener gets the certificate in service, unless that has expired too.
		inService := cloud.Secret{Data: map[string][]byte{corev1.TLSCertKey: []byte(p.balancer.Certificates[inUse[0]].Chain)}}
		return certificate{Certificate: api.Certificate{Name: inUse[0]}, missing: inService.CheckDates(time.Now()) != nil}
	}
	bundle.Name = p.certificateName(bundle)
	// A former owner's certificate is uploaded again, since its name is its mark.
	inUse = slices.DeleteFunc(inUse, func(name string) bool {
		return isInherited(p.balancer, name) || p.former != "" && childOwner(name).UID == p.former
	})
	for _, name := range append(inUse, bundle.Name) {
		if has, ok := p.balancer.Certificates[name]; ok && (name == bundle.Name || samePEM(has.Chain, bundle.Chain) && samePEM(has.CA, bundle.CA)) {
			return certificate{Certificate: api.Certificate{Name: name}}
		}
	}
	return certificate{Certificate: bundle, secret: asked.Secret.Text, upload: true}
}

func samePEM(a, b string) bool {
	return bytes.Equal(cloud.CleanPEM([]byte(a), "CERTIFICATE"), cloud.CleanPEM([]byte(b), "CERTIFICATE"))
}

// bundleOf accepts a Secret of any type, like Oracle's controller. Its errors never quote the content.
func bundleOf(secret cloud.Secret) (api.Certificate, error) {
	bundle := api.Certificate{
		Chain: string(secret.Chain()), CA: string(secret.Certificates("ca.crt")), PrivateKey: string(secret.PrivateKey()),
		Passphrase: strings.TrimRight(string(secret.Data["passphrase"]), "\r\n"),
	}
	switch {
	case secret.Err != nil:
		return bundle, secret.Err
	case len(bundle.Chain)+len(bundle.CA)+len(bundle.PrivateKey) > maxBundle:
		return bundle, errors.New("its certificates and key exceed 32 KiB")
	case bundle.Passphrase != "" && bundle.Chain != "" && strings.Contains(bundle.PrivateKey, "ENCRYPTED"):
		// Only the cloud decrypts the key, so it checks the pair.
		return bundle, nil
	}
	_, err := secret.CheckKeyPair()
	return bundle, err
}

func (p *planner) uploads() (all []certificate) {
	for _, c := range []certificate{p.listenerCert, p.backendCert} {
		if c.upload && !slices.ContainsFunc(all, func(other certificate) bool { return other.Name == c.Name }) {
			all = append(all, c)
		}
	}
	return all
}

// tlsFor applies the settings to a listener's or set's TLS. Manual TLS stays unless the Service names a certificate.
func tlsFor(has *api.TLS, manual, on bool, c certificate, asked spec.TLS) *api.TLS {
	plain := !on || c.Name == "" && c.managed == ""
	switch {
	case on && c.missing, plain && manual:
		return has
	case plain:
		return nil
	}
	var want api.TLS
	if has != nil {
		want = *has
	}
	want.Certificate, want.Managed = c.Name, nil
	if c.managed != "" {
		want.Managed = []string{c.managed}
	}
	want.CipherSuite = cmp.Or(asked.CipherSuite, want.CipherSuite)
	if len(asked.Protocols) > 0 {
		want.Protocols = asked.Protocols
	}
	return &want
}

func (p *planner) planUploads() {
	for _, c := range p.uploads() {
		changes := cloud.Changes{{Field: "Secret", To: c.secret}, {Field: "name", To: c.Name}}
		p.add(write{
			step:      cloud.Step{Verb: cloud.Create, Resource: "certificate", Changes: changes, ID: uploadStep(c)},
			request:   func() api.Write { return api.AddCertificate(p.balancer.ID, c.Certificate) },
			appliedTo: func(b api.Balancer) bool { return hasCertificate(b, c.Name) },
		})
	}
}

func hasCertificate(b api.Balancer, name string) bool {
	_, has := b.Certificates[name]
	return has
}

// deleteCertificate is not done when a balancer merely lacks the certificate, since a listing may be older than both it and its successor.
func (p *planner) deleteCertificate(name string) {
	w := deletion(p.balancer, api.CertificateChild, "certificate", name, cloud.Step{Barrier: true})
	if successor := cmp.Or(p.listenerCert.Name, p.backendCert.Name); successor != "" {
		w.appliedTo = func(b api.Balancer) bool { return hasCertificate(b, successor) && !hasCertificate(b, name) }
	}
	p.add(w)
}

// obsoleteCertificates returns the Service's unused certificates. That includes one which Oracle's controller has named
// after the Secret, since it would put that back into service after a rollback.
func (p *planner) obsoleteCertificates(stays func(string) bool) (names []string) {
	names = slices.Clone(p.own.certificates)
	for _, secret := range []*spec.Secret{p.spec.Listeners.Front.Secret, p.spec.Listeners.Back.Secret} {
		if secret != nil && !p.onExistingLB && !slices.Contains(names, secret.Name) && p.balancer.Certificates[secret.Name].Name != "" {
			names = append(names, secret.Name)
		}
	}
	return slices.DeleteFunc(names, stays)
}
