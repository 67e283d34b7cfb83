package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/huawei/config"
)

// kinds holds the codes whose meaning the HTTP status does not give. They come from the error tables
// of Open Telekom Cloud's API references.
var kinds = map[string]cloud.Kind{
	"APIGW.0101": cloud.NotOffered, "ELB.8962": cloud.NotOffered,

	"APIGW.0308": cloud.Throttled, "Common.1503": cloud.Throttled,

	"Ecs.0114": cloud.NotFound, "Ecs.0614": cloud.NotFound,
	"ELB.8904": cloud.NotFound, "ELB.1002": cloud.NotFound, "ELB.1003": cloud.NotFound, "ELB.2011": cloud.NotFound,
	"ELB.2012": cloud.NotFound, "ELB.7014": cloud.NotFound, "ELB.7020": cloud.NotFound, "ELB.9800": cloud.NotFound,
	"VPC.0504": cloud.NotFound, "VPC.0202": cloud.NotFound, "VPC.0603": cloud.NotFound, "VPC.9904": cloud.NotFound,
	"ELB.5040": cloud.NotFound, "NAT.0319": cloud.NotFound,

	"ELB.8905": cloud.QuotaExceeded, "ELB.9807": cloud.QuotaExceeded, "ELB.1091": cloud.QuotaExceeded, "ELB.2001": cloud.QuotaExceeded,
	"ELB.6091": cloud.QuotaExceeded, "VPC.0521": cloud.QuotaExceeded, "VPC.0604": cloud.QuotaExceeded, "VPC.9905": cloud.QuotaExceeded,
	"NAT.0309": cloud.QuotaExceeded, "NAT.0313": cloud.QuotaExceeded, "VPC.2026": cloud.QuotaExceeded, "VPC.2038": cloud.QuotaExceeded,
	"ELB.5151": cloud.QuotaExceeded, "OverQuota": cloud.QuotaExceeded,

	"NAT.0106": cloud.Conflict, "VPC.0509": cloud.Conflict, "VPC.0516": cloud.Conflict,
	"NAT.0102": cloud.Conflict, "VPC.2030": cloud.Conflict, "VPC.2050": cloud.Conflict,
}

var remedyByCode = map[string]string{
	"APIGW.0101":  "this API is not offered here; if no call works, check region, cloud and the endpoints in the cloud-config",
	"Common.0018": "project-id in the cloud-config must be a project of the key's account, in the configured region",
	"Ecs.0003":    "give the key's user read access to ECS, and check that the account is not in arrears",
	"ELB.1202":    "check enterprise-project-id in the cloud-config",
	"ELB.8934":    "free some addresses in the load balancer's subnet, or choose another subnet",
	"ELB.8959":    "this cloud cannot make that change of flavors; undo the edit, or create a new Service",
}

var remedyByKind = map[cloud.Kind]string{
	cloud.Forbidden:     "give the key's IAM user the permission for this call",
	cloud.Throttled:     "the account's rate limit is used up, perhaps by other clients too",
	cloud.QuotaExceeded: "free some of these resources, or ask the cloud for a higher quota",
}

// neutronNoRoute is Neutron's error type for an unknown path. It does not mean that a resource is missing.
const neutronNoRoute = "HTTPNotFound"

// refusal turns an error reply into a [cloud.Error], with the secrets redacted.
func refusal(s service, reply transport.Reply, secrets ...config.Secret) *cloud.Error {
	body := parseError(reply.Body)
	// The gateway's documentation and its replies spell the prefix differently.
	code := strings.Replace(body.Code, "APIG.", "APIGW.", 1)
	kind := classify(s, reply.Status, code)
	if kind == cloud.OutcomeUnknown && reply.Status == http.StatusNotFound && body.Neutron && code != neutronNoRoute {
		// A Neutron error has no code, but it cannot have come from a proxy.
		kind = cloud.NotFound
	}
	return &cloud.Error{
		Kind:      kind,
		Code:      redact(body.Code, secrets...),
		Message:   redact(body.Message, secrets...),
		RequestID: redact(body.RequestID, secrets...),
		Remedy:    cmp.Or(remedyByCode[code], remedyByKind[kind]),
	}
}

func classify(s service, status int, code string) cloud.Kind {
	kind, known := kinds[code]
	switch {
	case status == http.StatusUnauthorized:
		return cloud.Unauthenticated
	case status == http.StatusTooManyRequests:
		return cloud.Throttled
	case kind == cloud.NotFound:
		return classifyMissing(s, status, code)
	case known && (status/100 == 4 || kind == cloud.Conflict):
		return kind
	case status == http.StatusForbidden:
		return cloud.Forbidden
	case status == http.StatusConflict:
		return cloud.Conflict
	case status/100 != 4, status == http.StatusNotFound, status == http.StatusRequestTimeout:
		// A 404 without a resource's own code may come from a proxy or a wrong endpoint.
		return cloud.OutcomeUnknown
	}
	return cloud.Invalid
}

func classifyMissing(s service, status int, code string) cloud.Kind {
	// Only ELB reports a missing resource with a 400 as well.
	if status != http.StatusNotFound && (status != http.StatusBadRequest || s != elb) {
		return cloud.OutcomeUnknown
	}
	// Another service's code is about something that the request refers to, such as a subnet.
	if owner, _, _ := strings.Cut(code, "."); !strings.EqualFold(owner, string(s)) {
		return cloud.Invalid
	}
	return cloud.NotFound
}

type errorReply struct {
	Code, Message, RequestID string
	// Neutron is set for the shape of the /v2.0 paths, whose type stands in for the code.
	Neutron bool
}

// errorBody covers the shapes in which the gateway, ECS, VPC and the Neutron paths report an error.
type errorBody struct {
	ErrorCode string     `json:"error_code"`
	ErrorMsg  string     `json:"error_msg"`
	Code      string     `json:"code"`
	Type      string     `json:"type"`
	Message   string     `json:"message"`
	RequestID string     `json:"request_id"`
	Error     *errorBody `json:"error"`
	Neutron   *errorBody `json:"NeutronError"`
}

func parseError(data []byte) errorReply {
	var outer errorBody
	// A field of another type, such as a numeric code, fails alone and leaves the rest decoded.
	_ = json.Unmarshal(data, &outer)
	for _, b := range []*errorBody{&outer, outer.Error, outer.Neutron} {
		if b != nil && cmp.Or(b.ErrorCode, b.Code, b.ErrorMsg, b.Message) != "" {
			return errorReply{cmp.Or(b.ErrorCode, b.Code, b.Type), cmp.Or(b.ErrorMsg, b.Message), outer.RequestID, b == outer.Neutron}
		}
	}
	return errorReply{Message: string(data)}
}

// redact makes an error text safe for an event. A 401 may name the access key, or echo the request with its signed headers.
func redact(text string, secrets ...config.Secret) string {
	for _, echo := range []string{"canonicalRequest", "canonical_request", "SignedHeaders="} {
		text, _, _ = strings.Cut(text, echo)
	}
	return strings.TrimSuffix(cloudconfig.Redact(text, secrets...), ",")
}

func withRemedy(err error, kind cloud.Kind, remedy string) error {
	if failure, ok := errors.AsType[*cloud.Error](err); ok && failure.Kind == kind {
		failure.Remedy = remedy
	}
	return err
}

func needsAction(err error, action string) error {
	return withRemedy(err, cloud.Forbidden, "allow the IAM action "+action)
}
