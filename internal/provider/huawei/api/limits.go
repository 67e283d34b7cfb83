package api

import "encoding/json"

// Unlimited is the value of a quota that sets no limit.
const Unlimited = -1

// NoQuotas stands in for quotas that the cloud does not tell.
var NoQuotas = Quotas{
	Balancers: Unlimited, Listeners: Unlimited, Pools: Unlimited, Monitors: Unlimited, IPGroups: Unlimited, Certificates: Unlimited,
	Members: Unlimited, MembersPerPool: Unlimited, ListenersPerBalancer: Unlimited,
}

// UnmarshalJSON takes a quota that the reply leaves out for no limit, since zero allows nothing.
func (q *Quotas) UnmarshalJSON(data []byte) error {
	type plain Quotas
	*q = NoQuotas
	return json.Unmarshal(data, (*plain)(q))
}
