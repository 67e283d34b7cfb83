package huawei

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

const (
	codeUnpublished = "APIGW.0101"
	codeAuth        = "APIGW.0301"
	codeThrottled   = "APIGW.0308"

	codeELBInput    = "ELB.8902"
	codeELBMissing  = "ELB.8904"
	codeELBQuota    = "ELB.8905"
	codeELBConflict = "ELB.8907"
)

// inputCodes are the codes for bad input that has no code of its own.
var inputCodes = map[string]string{
	serviceIAM: "IAM.0011", serviceECS: "Ecs.0005", serviceVPC: "VPC.9902", serviceELB: codeELBInput, serviceNAT: "NAT.0002",
}

// Error is a refusal by the cloud. Console and the set-up calls return it.
type Error struct {
	Status  int
	Code    string
	Message string
}

func (e *Error) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", e.Status, e.Code)) + ": " + e.Message
}

func refuse(status int, code, format string, args ...any) error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// invalid is a 400 that takes the service's general code.
func invalid(format string, args ...any) error {
	return refuse(http.StatusBadRequest, "", format, args...)
}

func conflict(code, format string, args ...any) error {
	return refuse(http.StatusConflict, code, format, args...)
}

func notFound(code, kind, id string) error {
	return refuse(http.StatusNotFound, code, "%s %s could not be found.", kind, id)
}

func checkQuota(code, kind string, quota, wanted int) error {
	if exceeds(quota, wanted) {
		return conflict(code, "Quota exceeded for resources: ['%s']. The limit is %d.", kind, quota)
	}
	return nil
}

type codeAndMessage struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type gatewayError struct {
	Code      string `json:"error_code"`
	Message   string `json:"error_msg"`
	RequestID string `json:"request_id"`
}

type neutronError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Detail  string `json:"detail"`
}

// neutronTypes names faults on the Neutron paths. The issue tracker of Open Telekom Cloud's Terraform provider (#1338)
// shows DnatRuleInValidPortID, and the name for a missing rule is formed like it.
var neutronTypes = map[string]string{"NAT.0319": "DnatRuleNotFound", "NAT.0312": "DnatRuleInValidPortID"}

// body returns the error in the JSON format of the service that raised it.
func (e *Error) body(call Call, requestID string) any {
	switch {
	case strings.HasPrefix(e.Code, "APIG"):
	case call.Service == serviceECS, call.Service == serviceIAM:
		return reply{"error": codeAndMessage{e.Code, e.Message}}
	case strings.HasPrefix(call.Path, "/v2.0/"):
		kind := cmp.Or(neutronTypes[e.Code], strings.ReplaceAll(http.StatusText(e.Status), " ", ""))
		return reply{"NeutronError": neutronError{Type: kind, Message: e.Message}}
	case strings.HasPrefix(call.Path, "/v1/"):
		return codeAndMessage{e.Code, e.Message}
	}
	return gatewayError{e.Code, e.Message, requestID}
}
