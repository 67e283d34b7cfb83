package elb

import (
	"cmp"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file decides which versions of TLS a listener accepts.

// defaultTLSPolicy is always sent, because Open Telekom Cloud's own default is tls-1-0.
const defaultTLSPolicy = "tls-1-2"

// tlsPolicy is the policy that a listener should have. One that exists keeps its own unless the Service names
// another, since old clients may rely on it.
func (p *planner) tlsPolicy(has model.Listener) string {
	asked := p.spec.Listeners.TLSPolicy
	switch {
	case has.ID == "":
		return cmp.Or(asked.V, defaultTLSPolicy)
	case asked.Given && has.SecurityPolicyID == "":
		return asked.V
	}
	return has.TLSPolicy
}

func (p *planner) reportTLSPolicy(port spec.Port, has model.Listener) {
	asked := p.spec.Listeners.TLSPolicy
	switch {
	case !port.Listener.EndsTLS():
	case asked.Given && has.SecurityPolicyID != "":
		p.plan.Report(cloud.Blocker(cloud.ReasonUnusable, "%s=%q: listener %s has the custom security policy %s, which takes precedence; "+
			"take that off in the console, or remove the annotation", asked.Key, asked.Text, describe(has), has.SecurityPolicyID).On(port.ServicePort))
	case !asked.Given && has.SecurityPolicyID == "" && admitsOldTLS(has.TLSPolicy):
		p.plan.Report(cloud.Warning(cloud.ReasonWeakTLS, "listener %s has the policy %s, which accepts versions before TLS 1.2; "+
			"set kubernetes.io/elb.tls-ciphers-policy to %s, or to %[2]s if old clients need it", describe(has), has.TLSPolicy, defaultTLSPolicy))
	}
}

// admitsOldTLS goes by the lowest version, which each policy has in its name.
func admitsOldTLS(policy string) bool {
	return strings.Contains(policy, "-1-0") || strings.Contains(policy, "-1-1")
}
