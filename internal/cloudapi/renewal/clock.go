package renewal

import (
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloudapi/transport"
)

// noise exceeds the error of a Date header that comes from rounding and a slow reply.
const noise = time.Minute

// Clock tracks the cloud's time, by which signatures and credentials expire. The zero value shows this machine's time.
type Clock struct {
	lead atomic.Int64
}

// Now is the cloud's time as far as it is known.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.lead.Load())) }

// Offset is the absolute difference between this machine's time and the cloud's.
func (c *Clock) Offset() time.Duration { return time.Duration(c.lead.Load()).Abs().Round(time.Minute) }

// Adjust corrects the clock by the date of a reply that has just arrived.
func (c *Clock) Adjust(reply transport.Reply) {
	date, ok := reply.CloudTime()
	if !ok {
		return
	}
	known, lead := c.lead.Load(), time.Until(date)
	if (lead - time.Duration(known)).Abs() < noise {
		return
	}
	if lead.Abs() < noise {
		lead = 0
	}
	if c.lead.CompareAndSwap(known, int64(lead)) && lead != 0 {
		klog.InfoS("This machine's clock is wrong, so calls are signed with the cloud's time; set up time synchronisation",
			"cloudAheadBy", lead.Round(time.Second))
	}
}
