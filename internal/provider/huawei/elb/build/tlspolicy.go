package build

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// defaultTLSPolicy is always sent, because Open Telekom Cloud's own default is tls-1-0.
const defaultTLSPolicy = "tls-1-2"

// tlsPolicy keeps a listener's policies unless the Service names another, since old clients may rely on them.
// The cloud obeys the predefined policy only while there is no custom one.
func (in *input) tlsPolicy(has model.Listener) (predefined, customID string) {
	asked, predefined := in.spec.Listeners, has.TLSPolicy
	if has.ID == "" {
		predefined = defaultTLSPolicy
	}
	if asked.TLSPolicy.Given && !asked.SecurityPolicy.Given {
		return asked.TLSPolicy.V, ""
	}
	return predefined, cmp.Or(asked.SecurityPolicy.V, has.SecurityPolicyID)
}

func (b *builder) checkTLSPolicy(p *port) {
	predefined, customID := b.tlsPolicy(*p.listener)
	// Each policy has its lowest version in its name.
	weak := strings.Contains(predefined, "-1-0") || strings.Contains(predefined, "-1-1")
	if p.Listener.EndsTLS() && weak && customID == "" && !b.spec.Listeners.TLSPolicy.Given {
		b.Warn(cloud.ReasonWeakTLS, "listener %s has the policy %s, which accepts versions before TLS 1.2; "+
			"set kubernetes.io/elb.tls-ciphers-policy to %s, or to %[2]s if old clients need it", p.listener.Label(), predefined, defaultTLSPolicy)
	}
}

// checkSecurityPolicy freezes the ports that are to get a custom policy which cannot be read. The cloud would refuse it
// only after a listener that is replaced has been deleted.
func (b *builder) checkSecurityPolicy(ctx context.Context) error {
	asked := b.spec.Listeners.SecurityPolicy
	lacksPolicy := func(p *port) bool {
		return p.Listener.EndsTLS() && !b.isFrozen(p) && (p.listener == nil || p.listener.SecurityPolicyID != asked.V)
	}
	if !asked.Given || !b.anyPort(lacksPolicy) {
		return nil
	}
	reason, why := cloud.ReasonInvalidSetting, "there is no such security policy in this project and region; correct the id"
	switch err := b.Lookups.FindSecurityPolicy(ctx, asked.V); {
	case cloud.Is(err, cloud.NotFound, cloud.Invalid):
	case cloud.Is(err, cloud.Forbidden):
		reason, why = cloud.ReasonPermission, "the policy cannot be read; add elb:security-policies:get to the IAM policy"
	case cloud.Is(err, cloud.NotOffered):
		why = "this cloud or region does not offer it; use kubernetes.io/elb.tls-ciphers-policy"
	case err != nil:
		return fmt.Errorf("reading security policy %s: %w", asked.V, err)
	default:
		return nil
	}
	for _, p := range b.ports {
		if lacksPolicy(p) {
			b.freezePort(p, reason, "%s=%q: %s", asked.Key, asked.Text, why)
		}
	}
	// Without a port to open, nothing else is worth creating.
	b.frozen = len(b.lb.OwnListeners) == 0 && !b.anyPort(func(p *port) bool { return !p.Frozen })
	return nil
}
