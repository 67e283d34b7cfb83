package securitygroup

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/klog/v2"
)

// LeaseName is the Lease in kube-system that records who attached the group to each interface.
// An annotation of the Node would be lost with a Node that is deleted while the controller is down.
const LeaseName = "hawser-security-group"

const (
	recordKey      = "hawser.io/security-groups"
	requestTimeout = 10 * time.Second
)

type attachment struct{ group, nic string }

type entry struct {
	node string
	// ours is false if the interface had the group when Hawser first saw it.
	ours bool
}

type document struct {
	// Lease is the Lease's own UID. A backup restored into another cluster gets a new one, so that cluster does not
	// detach the group from this one's servers.
	Lease    types.UID `json:"lease"`
	Attached nodesBy   `json:"attached,omitempty"`
	Found    nodesBy   `json:"found,omitempty"`
}

// nodesBy holds the names of Nodes by group, then by interface.
type nodesBy map[string]map[string]string

// attachmentRecord is the record on the Lease, with unsaved changes.
type attachmentRecord struct {
	entries, saved map[attachment]entry
	leases         coordinationclient.LeaseInterface
	// lease is nil until the first save.
	lease *coordinationv1.Lease
	// forbidden is set if the Lease may not be read. The record is then empty, and cannot be saved.
	forbidden error
}

func readRecord(ctx context.Context, client kubernetes.Interface) (*attachmentRecord, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	r := &attachmentRecord{entries: map[attachment]entry{}, leases: client.CoordinationV1().Leases(metav1.NamespaceSystem)}
	lease, err := r.leases.Get(ctx, LeaseName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return r, nil
	case apierrors.IsForbidden(err):
		r.forbidden = leaseError("reading", err)
		return r, nil
	case err != nil:
		return nil, leaseError("reading", err)
	}
	r.lease = lease
	var doc document
	err = json.Unmarshal([]byte(lease.Annotations[recordKey]), &doc)
	if err != nil || doc.Lease != lease.UID {
		klog.FromContext(ctx).V(2).Info("Ignoring a record of security groups that is empty, damaged or a copy", "lease", klog.KObj(lease))
		return r, nil
	}
	r.add(doc.Attached, true)
	r.add(doc.Found, false)
	r.saved = maps.Clone(r.entries)
	return r, nil
}

func (r *attachmentRecord) add(groups nodesBy, ours bool) {
	for group, nics := range groups {
		for nic, node := range nics {
			r.entries[attachment{group, nic}] = entry{node, ours}
		}
	}
}

func (r *attachmentRecord) save(ctx context.Context) error {
	if maps.Equal(r.entries, r.saved) {
		return nil
	}
	if r.forbidden != nil {
		return r.forbidden
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if r.lease == nil {
		created, err := r.leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: LeaseName}}, metav1.CreateOptions{})
		if err != nil {
			return leaseError("creating", err)
		}
		r.lease = created
	}
	text, err := r.encode()
	if err != nil || text == r.lease.Annotations[recordKey] {
		return err
	}
	lease := r.lease.DeepCopy()
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, recordKey, text)
	updated, err := r.leases.Update(ctx, lease, metav1.UpdateOptions{})
	if err != nil {
		return leaseError("updating", err)
	}
	r.lease = updated
	r.saved = maps.Clone(r.entries)
	return nil
}

func (r *attachmentRecord) encode() (string, error) {
	doc := document{Lease: r.lease.UID, Attached: nodesBy{}, Found: nodesBy{}}
	for a, e := range r.entries {
		groups := doc.Found
		if e.ours {
			groups = doc.Attached
		}
		if groups[a.group] == nil {
			groups[a.group] = map[string]string{}
		}
		groups[a.group][a.nic] = e.node
	}
	text, err := json.Marshal(doc)
	if len(recordKey)+len(text) > validation.TotalAnnotationSizeLimitB {
		// An interface without an entry keeps its group too, so these entries can be dropped.
		doc.Found = nil
		text, err = json.Marshal(doc)
	}
	return string(text), err
}

// refused reports whether retrying is useless: a permission is missing or the Lease is full.
func refused(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) }

func leaseError(doing string, err error) error {
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; allow create, get and update of that Lease, as the chart's role does", err)
	}
	return fmt.Errorf("%s the Lease %s/%s, which records where Hawser attached the group: %w", doing, metav1.NamespaceSystem, LeaseName, err)
}
