package huawei

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"hawser.io/hawser/sandbox/calls"
)

// Call is one request that reached the cloud.
type Call = calls.Call

// Fault is an error or a hang to inject into signed calls.
type Fault = calls.Fault

func newGate(opts Options) *calls.Gate {
	return calls.NewGate(calls.Options{
		Services: slices.Sorted(maps.Keys(inputCodes)), Operations: Operations(), Denied: http.StatusForbidden,
		Refusal: faultRefusal, Latency: opts.Latency, OmitBodies: opts.OmitBodies,
	})
}

func faultRefusal(f Fault, call Call) error {
	status := cmp.Or(f.Status, http.StatusInternalServerError)
	code, message := "APIGW.0201", http.StatusText(status)
	switch status {
	case http.StatusBadRequest:
		code = inputCodes[call.Service]
	case http.StatusUnauthorized:
		code = codeAuth
	case http.StatusForbidden:
		code = cmp.Or(map[string]string{serviceELB: "ELB.9802", serviceECS: "Ecs.0003"}[call.Service], "SYS.0403")
		message = fmt.Sprintf("Policy doesn't allow %s:%s to be performed.", call.Service, call.Operation)
	case http.StatusNotFound:
		code = codeUnpublished
	case http.StatusConflict:
		code = cmp.Or(map[string]string{serviceELB: codeELBConflict, serviceNAT: "NAT.0106"}[call.Service], "VPC.0512")
	case http.StatusTooManyRequests:
		code, message = codeThrottled, "The throttling threshold has been reached."
	case http.StatusGatewayTimeout:
		code, message = "APIGW.0203", "Backend timeout."
	}
	return &Error{Status: status, Code: cmp.Or(f.Code, code), Message: cmp.Or(f.Message, message)}
}
