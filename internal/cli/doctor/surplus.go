package doctor

import (
	"context"
	"strings"

	"k8s.io/client-go/kubernetes"
)

// surplusOf lists rights that the previous controllers' roles give, or that would let a stolen token take over the
// cluster, and that Hawser never uses. Each is asked for the whole cluster.
func surplusOf(s Subject) []need {
	const write = "create update patch delete"
	surplus := []need{
		{verbs: "list " + write, resource: "secrets"},
		{verbs: write, resource: "configmaps"},
		{verbs: write, resource: "services"},
		{verbs: write, resource: "endpoints"},
		{verbs: write, resource: "pods"},
		{verbs: "create", resource: "nodes"},
		{verbs: "update patch delete", resource: "serviceaccounts"},
		{verbs: write, resource: "persistentvolumes"},
		{verbs: write, group: "networking.k8s.io", resource: "ingresses"},
		{verbs: write, group: "apiextensions.k8s.io", resource: "customresourcedefinitions"},
		{verbs: write, group: "coordination.k8s.io", resource: "leases"},
		{verbs: "get", resource: "secrets", feature: "certificates from the Secrets of every namespace"},
		{verbs: "create", resource: "serviceaccounts/token", feature: "--use-service-account-credentials"},
	}
	if s.Traits.GatePrefix == "" {
		surplus = append(surplus, need{verbs: "update patch", resource: "pods/status"})
	}
	return surplus
}

// surplusRights describes those that the account has.
func surplusRights(ctx context.Context, client kubernetes.Interface, account string, surplus []need) (held []string, _ error) {
	for _, n := range surplus {
		granted, _, err := review(ctx, client, account, n)
		if err != nil {
			return nil, err
		}
		if len(granted) == 0 {
			continue
		}
		text := strings.Join(granted, ", ") + " " + n.resource
		if n.feature != "" {
			text += " (except for " + n.feature + ")"
		}
		held = append(held, text)
	}
	return held, nil
}
