package oci

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxClockSkew  = 5 * time.Minute
	requestTarget = "(request-target)"
)

var signatureParameter = regexp.MustCompile(`(\w+)="([^"]*)"`)

// signature is the content of an Authorization header.
type signature struct {
	keyID   string
	headers []string
	value   []byte
}

func parseSignature(authorization string) (signature, error) {
	parameters := map[string]string{}
	for _, match := range signatureParameter.FindAllStringSubmatch(authorization, -1) {
		parameters[match[1]] = match[2]
	}
	value, err := base64.StdEncoding.DecodeString(parameters["signature"])
	if err != nil || !strings.HasPrefix(authorization, "Signature ") || parameters["version"] != "1" || parameters["algorithm"] != "rsa-sha256" {
		return signature{}, unauthenticated("there is no rsa-sha256 signature of version 1")
	}
	return signature{parameters["keyId"], strings.Fields(strings.ToLower(parameters["headers"])), value}, nil
}

// authenticate returns the name of the caller, if it has one, even with an error.
func (c *Cloud) authenticate(r *http.Request, req *request) (string, error) {
	if client, secret, ok := r.BasicAuth(); ok && req.route.operation == exchangeToken {
		if client != exchangeClientID || secret != exchangeClientSecret {
			return client, unauthenticated("the client's id or secret is wrong")
		}
		return client, nil
	}
	sig, err := parseSignature(r.Header.Get("Authorization"))
	if err != nil {
		return "", err
	}
	federating, now := req.route.operation == federateCertificate, c.keys.now()
	who, known := c.keys.signer(sig.keyID)
	date, dateErr := http.ParseTime(r.Header.Get("Date"))
	text, err := signedText(r, req.body, sig.headers, federating)
	sum := sha256.Sum256([]byte(text))
	switch {
	case err != nil:
	case !known || who.certified != federating:
		err = unauthenticated("the key is unknown")
	case !who.expires.IsZero() && !now.Before(who.expires):
		err = unauthenticated("the session token has expired")
	case dateErr != nil || now.Sub(date).Abs() > maxClockSkew:
		err = unauthenticated("the date is not within the allowed clock skew")
	case rsa.VerifyPKCS1v15(who.public, crypto.SHA256, sum[:], sig.value) != nil:
		err = unauthenticated("the signature is wrong")
	}
	req.caller = who.name
	return who.name, err
}

// signedText is what the caller must have signed. Only the token service does not require the host to be signed.
func signedText(r *http.Request, body []byte, headers []string, hostless bool) (string, error) {
	required := []string{"date", requestTarget}
	if !hostless {
		required = append(required, "host")
	}
	if r.Method == http.MethodPost || r.Method == http.MethodPut {
		required = append(required, "content-length", "content-type", "x-content-sha256")
		if sum := sha256.Sum256(body); r.Header.Get("X-Content-Sha256") != base64.StdEncoding.EncodeToString(sum[:]) {
			return "", unauthenticated("x-content-sha256 is not the hash of the body")
		}
	}
	for _, name := range required {
		if !slices.Contains(headers, name) {
			return "", unauthenticated(name + " is not signed")
		}
	}
	return strings.Join(mapped(headers, func(name string) string {
		switch name {
		case requestTarget:
			return name + ": " + strings.ToLower(r.Method) + " " + r.URL.RequestURI()
		case "host":
			return name + ": " + r.Host
		case "content-length":
			return name + ": " + strconv.Itoa(len(body))
		}
		return name + ": " + r.Header.Get(name)
	}), "\n"), nil
}
