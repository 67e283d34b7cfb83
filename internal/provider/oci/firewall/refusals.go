package firewall

import (
	"sync"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
)

// refusedFor is how long a forbidden call is not repeated.
const refusedFor = 10 * time.Minute

// refusals remembers optional calls that the cloud has refused, so that plans do not repeat them.
// Only a second refusal counts, since a single one may be a transient fault.
type refusals struct {
	// first holds the time of each key's first refusal.
	first     sync.Map
	confirmed *utilcache.Expiring
}

// record notes a refusal. It is confirmed if the first one was at least gap ago.
func (r *refusals) record(key string, err error, gap time.Duration) {
	first, repeated := r.first.LoadOrStore(key, time.Now())
	if repeated && time.Since(first.(time.Time)) >= gap {
		r.confirmed.Set(key, err, refusedFor)
	}
}

func (r *refusals) forget(key string) {
	r.first.Delete(key)
	r.confirmed.Delete(key)
}

// get returns a confirmed refusal that has not expired, or nil.
func (r *refusals) get(key string) error {
	value, _ := r.confirmed.Get(key)
	err, _ := value.(error)
	return err
}
