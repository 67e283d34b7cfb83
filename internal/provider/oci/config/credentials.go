package config

import (
	"cmp"
	"strings"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
)

// Method is a way to authenticate.
type Method string

// The methods, as messages name them.
const (
	// APIKey is a user's RSA key.
	APIKey Method = "API key"
	// InstancePrincipal trades the instance's certificate for session tokens.
	InstancePrincipal Method = "instance principal"
	// WorkloadIdentity trades the pod's service-account token for session tokens.
	WorkloadIdentity Method = "workload identity"
)

// Credentials can change without a restart. Only the fields of its Method are set.
type Credentials struct {
	// Method is APIKey if empty.
	Method Method

	Tenancy, User, Fingerprint string
	// Key is in PEM, and encrypted if there is a Passphrase.
	Key, Passphrase cloudconfig.Secret

	Workload Workload
}

// Workload holds the variables that start with [WorkloadPrefix].
type Workload struct {
	DomainURL string
	// ClientID is empty if the exchange is signed as the instance.
	ClientID     string
	ClientSecret cloudconfig.Secret
	TokenPath    string
	// These are sent unchanged. Lifetime may be empty.
	ResourceType, SubjectTokenType, RequestedTokenType, Lifetime string
}

const (
	// WorkloadPrefix starts the workload identity variables.
	WorkloadPrefix = "OCI_WORKLOAD_IDENTITY_"
	// ResourceToken is the default requested token type.
	ResourceToken = "urn:oci:token-type:oci-rpst"

	podTokenPath = "/var/run/secrets/kubernetes.io/serviceaccount/token"
)

func (s *source) credentials() Credentials {
	// As in Oracle's controller, true in either place counts.
	instance, oldInstance := s.boolean(s.get("useInstancePrincipals")), s.boolean(s.get("auth.useInstancePrincipals"))
	workload := s.get("useWorkloadIdentity")
	c := Credentials{Method: InstancePrincipal}
	switch asWorkload, asInstance := s.boolean(workload), instance || oldInstance; {
	case asWorkload && asInstance:
		s.Refuse("%s and useInstancePrincipals are both true: keep one", workload.place)
		return c
	case asWorkload:
		c = Credentials{Method: WorkloadIdentity, Workload: s.workload()}
	case !asInstance:
		return s.apiKey()
	}
	if key := s.get("auth.key"); key.filled() {
		s.Warn("%s is ignored: calls are signed as the %s", key.place, c.Method)
	}
	return c
}

func (s *source) workload() Workload {
	variable := func(name string) value { return environment(WorkloadPrefix + name) }
	w := Workload{
		DomainURL:          s.url(s.require(variable("DOMAIN_URL"), "the URL of the identity domain"), "https"),
		ResourceType:       s.require(variable("RESOURCE_TYPE"), "the resource type of the domain's identity propagation trust").text,
		TokenPath:          cmp.Or(variable("TOKEN_PATH").text, podTokenPath),
		SubjectTokenType:   cmp.Or(variable("SUBJECT_TOKEN_TYPE").text, "jwt"),
		RequestedTokenType: cmp.Or(variable("REQUESTED_TOKEN_TYPE").text, ResourceToken),
		Lifetime:           variable("RPST_EXP").text,
	}
	const asInstance = "USE_INSTANCE_PRINCIPAL_FOR_TOKEN_EXCHANGE"
	if !s.boolean(variable(asInstance)) {
		w.ClientID = s.require(variable("CLIENT_ID"), "the client id of the domain's application, or set "+WorkloadPrefix+asInstance+" to true").text
		w.ClientSecret = cloudconfig.NewSecret(s.require(variable("CLIENT_SECRET"), "the client secret of that application").text)
	}
	// The SDK ignores it too, and generates a key for each session.
	if v := variable("PUBLIC_KEY"); v.filled() {
		s.Warn("%s is ignored: each session gets a new key pair", v.place)
	}
	return w
}

func (s *source) apiKey() Credentials {
	tenancy, user, key, fingerprint := s.get("auth.tenancy"), s.get("auth.user"), s.get("auth.key"), s.get("auth.fingerprint")
	c := Credentials{Method: APIKey}
	if !tenancy.filled() && !user.filled() && !key.filled() && !fingerprint.filled() {
		s.Refuse("no credentials are given: set tenancy, user, fingerprint and key under auth, or set useInstancePrincipals or useWorkloadIdentity to true")
		return c
	}
	c.Tenancy = s.ocid(s.require(tenancy, "the tenancy's OCID"), "tenancy")
	c.User = s.ocid(s.require(user, "the OCID of the key's user"), "user")
	const wantFingerprint = "the key's fingerprint, which is 16 pairs of hex digits with colons between them"
	c.Fingerprint = strings.ToLower(s.require(fingerprint, wantFingerprint).text)
	if fingerprint.filled() && !fingerprintShape.MatchString(c.Fingerprint) {
		s.invalid(fingerprint, wantFingerprint)
		c.Fingerprint = ""
	}
	// Prefer the old key: Oracle's controller decrypts only with it, so its value is known to work.
	c.Passphrase = cloudconfig.NewSecret(s.get("auth.key_passphrase").or(s.get("auth.passphrase")).verbatim())
	c.Key = cloudconfig.NewSecret(tidyPEM(s.require(key, `the private key in PEM, indented below "key: |"`).text))
	if !key.filled() {
		return c
	}
	switch private, err := c.PrivateKey(); {
	case err != nil:
		s.Refuse("%s %v", key.place, err)
	case c.Fingerprint != "" && c.Fingerprint != fingerprintOf(private):
		s.Warn("%s is not that of auth.key, so the cloud will refuse calls: set it to %s", fingerprint.place, fingerprintOf(private))
	}
	return c
}
