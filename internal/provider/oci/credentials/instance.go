package credentials

import (
	"context"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/provider/oci/config"
)

// federation is the body of the call that trades an instance's certificate for a token. Keys and
// certificates are DER in base64.
type federation struct {
	Certificate          string   `json:"certificate"`
	Intermediates        []string `json:"intermediateCertificates,omitempty"`
	PublicKey            string   `json:"publicKey"`
	FingerprintAlgorithm string   `json:"fingerprintAlgorithm"`
}

// federate reads the certificates each time, since the cloud replaces them several times a day.
func (i *issuer) federate(ctx context.Context) (tokenCall, error) {
	if err := i.checkRegion(ctx); err != nil {
		return tokenCall{}, err
	}
	instance, body, err := i.metadata.identity(ctx)
	if err != nil {
		return tokenCall{}, err
	}
	return tokenCall{
		service: string(config.Auth), op: "CreateInstanceToken", url: i.config.Origin(config.Auth) + "/v1/x509",
		remedy: "the instance's certificate was refused; check that auth.region is the instance's region, and this machine's clock",
		prepare: func(request *http.Request, publicKey string) error {
			body.PublicKey = publicKey
			data, err := json.Marshal(body)
			if err != nil {
				return err
			}
			// The SDK signs this one call without its host.
			return instance.sign(request, data, i.clock.Now(), []string{"date", "(request-target)"})
		},
	}, nil
}

// checkRegion refuses a wrong auth.region, in which every Node's instance would seem to be gone. A working file may have one,
// because Oracle's controller ignores that key for an instance principal.
func (i *issuer) checkRegion(ctx context.Context) error {
	body, err := i.metadata.get(ctx, "GetRegion", "/instance/region")
	if region := strings.TrimSpace(string(body)); err == nil && i.config.IsOtherRegion(region) {
		return &cloud.Error{
			Kind: cloud.Unauthenticated, Op: string(config.InstancePrincipal),
			Message: fmt.Sprintf("this instance is in the region %s, but auth.region is %s", region, i.config.Region),
			Remedy:  "correct auth.region in the cloud-config or remove it, and restart Hawser",
		}
	}
	return err
}

// identity returns the instance's key and its certificate chain.
func (m metadata) identity(ctx context.Context) (key, federation, error) {
	const op = "GetIdentity"
	var files [3][]byte
	for n, name := range [...]string{"cert.pem", "key.pem", "intermediate.pem"} {
		var err error
		files[n], err = m.get(ctx, op, "/identity/"+name)
		if err != nil {
			return key{}, federation{}, err
		}
	}
	// This also fails if the files were rotated between the reads. The next attempt then succeeds.
	pair, err := tls.X509KeyPair(files[0], files[1])
	private, isRSA := pair.PrivateKey.(*rsa.PrivateKey)
	if err != nil || !isRSA {
		return key{}, federation{}, m.unusable(op, "cert.pem and key.pem are not a certificate and its RSA key")
	}
	tenancy := tenancyOf(pair.Leaf)
	if tenancy == "" {
		return key{}, federation{}, m.unusable(op, "the instance's certificate names no tenancy")
	}
	body := federation{Certificate: base64.StdEncoding.EncodeToString(pair.Leaf.Raw), FingerprintAlgorithm: "SHA256"}
	for block, rest := pem.Decode(files[2]); block != nil; block, rest = pem.Decode(rest) {
		body.Intermediates = append(body.Intermediates, base64.StdEncoding.EncodeToString(block.Bytes))
	}
	digest := sha256.Sum256(pair.Leaf.Raw)
	return key{cloudconfig.NewSecret(tenancy + "/fed-x509-sha256/" + config.Fingerprint(digest[:])), private}, body, nil
}

func tenancyOf(certificate *x509.Certificate) string {
	for _, name := range certificate.Subject.Names {
		text, _ := name.Value.(string)
		if tenancy, ok := strings.CutPrefix(text, "opc-tenant:"); ok {
			return tenancy
		}
	}
	return ""
}
