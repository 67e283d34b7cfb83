package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// replyWait is how long a stopping leader waits for replies to its writes.
	replyWait = 5 * time.Second
	// listingLag is how long a cloud's listings may lack what has just been created.
	listingLag = 5 * time.Second
)

// ErrNotLeading says that a [Fence] blocked a write.
var ErrNotLeading = errors.New("not sent, since this replica may no longer lead")

// Fence blocks writes once another replica may have become the leader. A nil Fence blocks nothing.
type Fence struct {
	leading  context.Context
	inFlight sync.WaitGroup
	drain    func() bool

	mu sync.Mutex
	// expiry says, by lease, until when writes are allowed.
	expiry map[string]time.Time
	// visible is when the cloud will list the result of every write so far.
	visible time.Time
}

// NewFence returns a Fence that opens at the first renewal of the lease, and shuts for good when leading ends.
func NewFence(leading context.Context, lease string) *Fence {
	f := &Fence{leading: leading, expiry: map[string]time.Time{lease: {}}}
	f.drain = sync.OnceValue(f.awaitWrites)
	return f
}

// Renewal is a successful write of a lease.
type Renewal struct {
	// Began is taken before the request is sent. Other candidates start counting later, when they see the renewal.
	Began time.Time
	// Duration is what the lease says, and Deadline is --leader-elect-renew-deadline.
	Duration, Deadline time.Duration
}

// Renewed records a renewal. From a lease's first one on, every write needs that lease to be fresh.
func (f *Fence) Renewed(lease string, r Renewal) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// The rest of the duration is for the last write to arrive. The flags alone may leave no such margin.
	f.expiry[lease] = r.Began.Add(min(r.Deadline, r.Duration*9/10))
}

// Check returns an error that wraps [ErrNotLeading] unless a write may be sent now.
func (f *Fence) Check() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.checkLocked()
}

func (f *Fence) checkLocked() error {
	if f.leading.Err() != nil {
		return fmt.Errorf("%w: it is stopping", ErrNotLeading)
	}
	now := time.Now()
	for lease, expiry := range f.expiry {
		// The monotonic clock stops while the machine is suspended, so check the wall clock too.
		if !now.Before(expiry) || !now.Round(0).Before(expiry) {
			return fmt.Errorf("%w: it has not renewed the lease %s in time", ErrNotLeading, lease)
		}
	}
	return nil
}

// admit is Check for a cloud write, which then counts as in flight until finish.
func (f *Fence) admit() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.checkLocked()
	if err == nil {
		f.inFlight.Add(1)
	}
	return err
}

// finish ends a write. If it may have created something, the next leader must not start before listings show that.
func (f *Fence) finish(mayCreate bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if mayCreate {
		f.visible = time.Now().Add(listingLag)
	}
	f.inFlight.Done()
}

// Drain is called when leadership ends. It returns true once the next leader would see all of this one's
// cloud writes, or false if a write still has no reply.
func (f *Fence) Drain() bool { return f == nil || f.drain() }

func (f *Fence) awaitWrites() bool {
	<-f.leading.Done()
	answered := make(chan struct{})
	// With the lock, a write that was admitted a moment ago is counted before the wait begins.
	f.mu.Lock()
	go func() {
		f.inFlight.Wait()
		close(answered)
	}()
	f.mu.Unlock()
	select {
	case <-answered:
	case <-time.After(replyWait):
		return false
	}
	f.mu.Lock()
	lag := time.Until(f.visible)
	f.mu.Unlock()
	time.Sleep(lag)
	return true
}

type unfencedKey struct{}

// Unfenced exempts requests from [Fence.Wrap], so that a lease can be released.
func Unfenced(ctx context.Context) context.Context {
	return context.WithValue(ctx, unfencedKey{}, true)
}

// Wrap fences the writes of a Kubernetes client.
func (f *Fence) Wrap(next http.RoundTripper) http.RoundTripper { return fenced{f, next} }

type fenced struct {
	fence *Fence
	next  http.RoundTripper
}

func (f fenced) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isWrite(request) || request.Context().Value(unfencedKey{}) != nil {
		return f.next.RoundTrip(request)
	}
	if err := f.fence.Check(); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	if request.Body != nil && request.Body != http.NoBody {
		// Another goroutine sends the body, perhaps much later, so check again then. The API server ignores a request without its body.
		request = request.Clone(request.Context())
		request.Body = fencedBody{request.Body, f.fence}
		if again := request.GetBody; again != nil {
			request.GetBody = func() (io.ReadCloser, error) {
				body, err := again()
				return fencedBody{body, f.fence}, err
			}
		}
	}
	return f.next.RoundTrip(request)
}

// fencedBody checks the fence just before its bytes are sent.
type fencedBody struct {
	io.ReadCloser
	fence *Fence
}

func (b fencedBody) Read(into []byte) (int, error) {
	if err := b.fence.Check(); err != nil {
		return 0, err
	}
	return b.ReadCloser.Read(into)
}

// WrappedRoundTripper lets client-go reach the connections, which it closes when a certificate changes.
func (f fenced) WrappedRoundTripper() http.RoundTripper { return f.next }

func isWrite(request *http.Request) bool {
	return request.Method != http.MethodGet && request.Method != http.MethodHead
}
