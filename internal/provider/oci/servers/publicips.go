package servers

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/provider/oci/api"
)

const (
	// publicIPAge is how long a VNIC's public IP is cached unchecked.
	publicIPAge = 10 * time.Second
	// publicIPTimeout bounds how long the check may delay the listing of instances.
	publicIPTimeout = 5 * time.Second
)

// publicIPScope is what one listing covers. The availability domain is empty for reserved IPs.
type publicIPScope struct{ compartment, availabilityDomain string }

// publicIPListing caches a refusal too.
type publicIPListing struct {
	ips     []api.PublicIP
	refusal error
}

// publicIPWatcher finds the VNICs whose public IP has changed, with a few listings in place of a read of each.
// The listings cannot replace those reads, because a reserved IP may be kept in any compartment.
type publicIPWatcher struct {
	client   *api.Client
	listings *cache.Keyed[publicIPScope, publicIPListing]
	// primaryIPs maps subnet and VNIC to the id of its primary private IP, which never changes.
	primaryIPs         *cache.Keyed[string, map[string]string]
	failures, searches rate.Sometimes

	mu sync.Mutex
	// compartments holds the cluster's, and any in which a VNIC's reserved IP was found.
	compartments sets.Set[string]
	// unlisted says since when a VNIC's address has been missing from the listings.
	unlisted map[netip.Addr]time.Time
}

func newPublicIPWatcher(client *api.Client, compartment string) *publicIPWatcher {
	list := func(ctx context.Context, scope publicIPScope) (publicIPListing, error) {
		ips, err := client.PublicIPs(ctx, scope.compartment, scope.availabilityDomain)
		if api.Hidden(err) {
			return publicIPListing{refusal: err}, nil
		}
		return publicIPListing{ips: ips}, err
	}
	primaryIPs := func(ctx context.Context, subnet string) (map[string]string, error) {
		addresses, err := client.PrivateIPs(ctx, subnet)
		byVNIC := map[string]string{}
		for _, address := range addresses {
			if address.Primary {
				byVNIC[address.VNIC] = address.ID
			}
		}
		return byVNIC, err
	}
	return &publicIPWatcher{
		client: client, listings: cache.NewKeyed(time.Hour, list), primaryIPs: cache.NewKeyed(time.Hour, primaryIPs),
		failures: rate.Sometimes{Interval: time.Hour}, searches: rate.Sometimes{Interval: publicIPAge},
		compartments: sets.New(compartment),
	}
}

// changed returns the cached VNICs that the listings contradict. If the listings fail, it returns none.
func (w *publicIPWatcher) changed(ctx context.Context, nics []*nic) []*nic {
	since := time.Now().Add(-publicIPAge)
	recent := func(n *nic) bool { return n.readAt.After(since) }
	if !slices.ContainsFunc(nics, func(n *nic) bool { return !recent(n) }) {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.searches.Do(func() { w.findCompartment(ctx, nics) })
	ips, err := w.list(ctx, w.scopes(nics), since)
	if err != nil {
		w.logFailure(ctx, err)
		return nil
	}
	primaryIPs, err := w.primaryIPsOf(ctx, nics, since)
	if err != nil {
		w.logFailure(ctx, err)
		return nil
	}
	// A recent read may be newer than the listings.
	return slices.DeleteFunc(w.compare(nics, ips, primaryIPs), recent)
}

func (w *publicIPWatcher) compare(nics []*nic, ips []api.PublicIP, primaryIPs map[string]string) (changed []*nic) {
	assigned, listed := map[string]netip.Addr{}, map[netip.Addr]bool{}
	for _, ip := range ips {
		assigned[ip.AssignedTo], listed[ip.Address] = ip.Address, true
	}
	unlisted := map[netip.Addr]time.Time{}
	for _, n := range nics {
		privateIP, known := primaryIPs[n.VNIC]
		cached, current := n.vnic.PublicIP, assigned[privateIP]
		if !known || cached == current {
			continue
		}
		if !current.IsValid() && !listed[cached] {
			// The address was deleted, or is in another compartment. One more read of the VNIC tells which.
			missedAt, missedBefore := w.unlisted[cached]
			if !missedBefore {
				missedAt = time.Now()
			}
			unlisted[cached] = missedAt
			if !n.readAt.Before(missedAt) {
				continue
			}
		}
		changed = append(changed, n)
	}
	w.unlisted = unlisted
	return changed
}

// findCompartment reads the compartment of one unlisted address. The others are probably in the same.
func (w *publicIPWatcher) findCompartment(ctx context.Context, nics []*nic) {
	ctx, cancel := context.WithTimeout(ctx, publicIPTimeout)
	defer cancel()
	for _, n := range nics {
		if _, unlisted := w.unlisted[n.vnic.PublicIP]; !unlisted {
			continue
		}
		ip, err := w.client.PublicIP(ctx, n.vnic.PublicIP)
		if err == nil {
			w.compartments.Insert(ip.Compartment)
		}
		return
	}
}

func (w *publicIPWatcher) scopes(nics []*nic) []publicIPScope {
	scopes := sets.New[publicIPScope]()
	for compartment := range w.compartments {
		scopes.Insert(publicIPScope{compartment, ""})
	}
	for _, n := range nics {
		// An attachment is in its instance's compartment, and an ephemeral IP in its VNIC's.
		scopes.Insert(publicIPScope{n.Compartment, ""}, publicIPScope{n.vnic.Compartment, ""}, publicIPScope{n.vnic.Compartment, n.AvailabilityDomain})
	}
	return scopes.UnsortedList()
}

// list skips the scopes that the policy forbids, unless it forbids all.
func (w *publicIPWatcher) list(ctx context.Context, scopes []publicIPScope, since time.Time) ([]api.PublicIP, error) {
	listings := make([]publicIPListing, len(scopes))
	var calls panics.Group
	for i, scope := range scopes {
		value, notBefore := w.listings.Of(scope), since
		if last, _, _ := value.Peek(); last.refusal != nil {
			notBefore = time.Now().Add(-cache.RefusalAge)
		}
		calls.Go(ctx, func() (err error) {
			listings[i], _, err = value.Within(ctx, notBefore, publicIPTimeout)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	var ips []api.PublicIP
	var refusals []error
	for _, listing := range listings {
		ips = append(ips, listing.ips...)
		if listing.refusal != nil {
			refusals = append(refusals, listing.refusal)
		}
	}
	if len(refusals) == len(scopes) {
		return nil, refusals[0]
	}
	if len(refusals) > 0 {
		w.logFailure(ctx, errors.Join(refusals...))
	}
	return ips, nil
}

// primaryIPsOf lists a subnet again only for a VNIC that the last listing lacked.
func (w *publicIPWatcher) primaryIPsOf(ctx context.Context, nics []*nic, since time.Time) (map[string]string, error) {
	ids := map[string]string{}
	for _, n := range nics {
		value := w.primaryIPs.Of(n.Subnet)
		byVNIC, _, _ := value.Peek()
		if byVNIC[n.VNIC] == "" {
			var err error
			byVNIC, _, err = value.Within(ctx, since, publicIPTimeout)
			if err != nil {
				return nil, err
			}
		}
		if id := byVNIC[n.VNIC]; id != "" {
			ids[n.VNIC] = id
		}
	}
	return ids, nil
}

func (w *publicIPWatcher) logFailure(ctx context.Context, err error) {
	w.failures.Do(func() {
		klog.FromContext(ctx).Error(err, "A change of a public IP may reach its Node only when the VNIC is read again",
			"needs", "read public-ips, and inspect private-ips")
	})
}
