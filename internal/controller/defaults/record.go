package defaults

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

const recordKey = "hawser.io/defaults"

const requestTimeout = 10 * time.Second

// Record is what must be known of the defaults after a restart. It is stored on a Lease, which every cloud controller's
// role may already write.
type Record struct {
	// Namespace is that of the chosen ConfigMap. It is empty until a controller has read the defaults once.
	Namespace string `json:"namespace"`
	// ByFlag is set if --config-namespace chose it.
	ByFlag bool `json:"byFlag,omitempty"`
	// Protective holds the values that outlive the ConfigMap.
	Protective map[string]string `json:"protective,omitempty"`
}

func (r Record) equal(other Record) bool {
	return r.Namespace == other.Namespace && r.ByFlag == other.ByFlag && maps.Equal(r.Protective, other.Protective)
}

// ReadRecord returns the zero Record if there is none.
func ReadRecord(ctx context.Context, client kubernetes.Interface, name types.NamespacedName) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lease, err := client.CoordinationV1().Leases(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && lease.Annotations[recordKey] == "" {
		return Record{}, nil
	}
	var record Record
	if err == nil {
		err = json.Unmarshal([]byte(lease.Annotations[recordKey]), &record)
	}
	if err != nil {
		return Record{}, fmt.Errorf("reading the annotation %s of the Lease %s, which records the last defaults: %w", recordKey, name, err)
	}
	return record, nil
}

func writeRecord(ctx context.Context, client kubernetes.Interface, name types.NamespacedName, record Record) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	leases := client.CoordinationV1().Leases(name.Namespace)
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		lease, err := leases.Get(ctx, name.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			meta := metav1.ObjectMeta{Name: name.Name, Annotations: map[string]string{recordKey: string(text)}}
			_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: meta}, metav1.CreateOptions{})
		case err == nil && lease.Annotations[recordKey] != string(text):
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, recordKey, string(text))
			_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("recording the defaults on the Lease %s: %w", name, err)
	}
	return nil
}
