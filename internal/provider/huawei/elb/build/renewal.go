package build

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// renewedTLS returns a listener's TLS with the changes that no fault may hold up: renewed certificates, and a client CA
// that the Service asks for.
func (b *builder) renewedTLS(has model.Listener) state.TLS {
	refs := append(byID(has.CertificateID), byID(has.SNI...)...)
	want := state.TLS{Default: refs[0], SNI: refs[1:], ClientCAID: has.ClientCAID}
	if !has.Speaks().EndsTLS() {
		return want
	}
	want.Default.Secret = b.renewalOf(has, has.CertificateID)
	for i, id := range has.SNI {
		want.SNI[i].Secret = b.renewalOf(has, id)
	}
	if b.tls.namedUsable {
		b.replaceNamed(&want)
	}
	if b.tls.clientCA != "" && (has.ClientCAID == "" || b.tls.namedUsable) {
		want.ClientCAID = b.tls.clientCA
	}
	return want
}

// renewalOf returns the Secret that renews a listener's certificate, or "". The cloud does not record the Secret, so
// this goes by DNS names, then by being the default.
func (b *builder) renewalOf(l model.Listener, id string) string {
	old := model.ByID(b.have.Certificates, id)
	if old == nil || slices.ContainsFunc(b.tls.fromSecrets, func(c state.Certificate) bool { return b.have.Uploaded(c) == id }) {
		return ""
	}
	namesOf := func(domains string) sets.Set[string] { return sets.New(strings.Split(domains, ",")...) }
	names := namesOf(old.Domains)
	for _, renews := range []func(state.Certificate) bool{
		func(c state.Certificate) bool { return names.Equal(namesOf(c.Domains)) },
		func(c state.Certificate) bool { return names.Intersection(namesOf(c.Domains)).Len() > 0 },
		func(c state.Certificate) bool {
			return id == l.CertificateID && c.Secret == b.spec.Listeners.Secrets[0]
		},
	} {
		for _, c := range b.tls.fromSecrets {
			if renews(c) && !l.Serves(b.have.Uploaded(c)) {
				return c.Secret
			}
		}
	}
	return ""
}

// replaceNamed swaps the certificates named by id for those that the Service names now. It never changes their number,
// since that would be no renewal.
func (in *input) replaceNamed(want *state.TLS) {
	named := func(ref state.CertificateRef) bool { return model.ByID(in.have.Certificates, ref.ID) == nil }
	asked := in.spec.Listeners
	if asked.CertificateID != "" && named(want.Default) {
		want.Default.ID = asked.CertificateID
	}
	uploaded := slices.DeleteFunc(slices.Clone(want.SNI), named)
	if len(uploaded)+len(asked.SNI) == len(want.SNI) {
		want.SNI = slices.Concat(uploaded, byID(asked.SNI...))
	}
}
