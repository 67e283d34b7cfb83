package mark

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Kept is what an EIP or a load balancer says once it has outlived its Service. It is no mark, so no release sweeps it.
//
// It is stored as the word kept-<cluster>, followed by -n<namespace> or -s<Service> if it is reserved.
// Each part is a digest. An EIP's name is that word, a dot and the label. A description has it after [KeptNotice].
type Kept struct {
	// Label is <namespace>_<name> of the Service. In the name of an EIP it may be shortened.
	Label string
	// Cluster is empty if the resource was only handed to the user, and has no such word.
	Cluster string
	// Namespace reserves it for the next Service of that name in that very namespace, and Service for one Service.
	Namespace, Service string
}

const (
	maxEIPName    = 64
	clusterDigits = 6
	// maxLabel is what the longest word leaves of an EIP's name, and cutLabel what a digest of the whole leaves of that.
	maxLabel, cutLabel = 38, 31
)

const keptWord = `kept-([0-9a-f]{6})(?:-n([0-9a-f]{12})|-s([0-9a-f]{12}))?`

var (
	keptEIPName     = regexp.MustCompile(`^` + keptWord + `\.([a-z0-9_.-]+)$`)
	keptDescription = regexp.MustCompile(`^` + KeptNotice + `([a-z0-9-]+)/([a-z0-9-]+) was deleted\.(?: ` + keptWord + `(?: |$))?`)
)

func labelOf(owner cloud.Owner) string { return owner.Namespace + "_" + owner.Name }

func shorten(label string) string {
	if len(label) <= maxLabel {
		return label
	}
	return label[:cutLabel] + "." + cloud.DigestOf(label)[:maxLabel-cutLabel-1]
}

// Labels returns every form that [Kept.Label] can have for a Service of that namespace and name.
func Labels(owner cloud.Owner) []string {
	label := labelOf(owner)
	return model.Distinct([]string{label, model.Truncate(label, maxEIPName), shorten(label)})
}

// HandedToUser is for a resource that stays although the Service did not ask for that.
func HandedToUser(owner cloud.Owner) Kept { return Kept{Label: labelOf(owner)} }

// KeptForNamespace reserves a resource for the owner's next namesake. With an unknown id it is reserved for nobody.
func KeptForNamespace(owner cloud.Owner, id cloud.NamespaceID) Kept {
	k := Kept{Label: labelOf(owner), Cluster: cloud.DigestOf(owner.Cluster)[:clusterDigits]}
	if id.UID != "" {
		k.Namespace = cloud.DigestOf(id.UID)
	}
	return k
}

// KeptForService reserves a resource for that very Service.
func KeptForService(owner cloud.Owner) Kept {
	k := KeptForNamespace(owner, cloud.NamespaceID{})
	k.Service = cloud.DigestOf(owner.UID)
	return k
}

// InCluster reports whether a Service of that cluster has kept the resource.
func (k Kept) InCluster(id string) bool { return k.Cluster == cloud.DigestOf(id)[:clusterDigits] }

// ForService reports whether the resource is reserved for that very Service.
func (k Kept) ForService(owner cloud.Owner) bool {
	return k.InCluster(owner.Cluster) && k.Service == cloud.DigestOf(owner.UID)
}

// ForNamespace reports whether the resource is reserved in the namespace with that id.
func (k Kept) ForNamespace(id cloud.NamespaceID) bool {
	return id.UID != "" && k.Namespace == cloud.DigestOf(id.UID)
}

// inNamespaceNamed reports whether it was kept in a namespace of that name, as far as a shortened label shows.
func (k Kept) inNamespaceNamed(namespace string) bool {
	start, _, cut := strings.Cut(k.Label, ".")
	return strings.HasPrefix(k.Label, namespace+"_") || cut && strings.HasPrefix(namespace+"_", start)
}

// ForOthers reports whether the resource is kept for another namespace or cluster than the Service's.
// It goes by the namespace's name if one of the two ids is unknown.
func (k Kept) ForOthers(ctx context.Context, s *cloud.Snapshot) (bool, error) {
	switch {
	case k.Cluster == "":
		return false, nil
	case !k.InCluster(s.Owner.Cluster) || !k.inNamespaceNamed(s.Owner.Namespace):
		return true, nil
	case k.Namespace == "":
		return false, nil
	}
	id, err := s.IdentifyNamespace(ctx)
	return id.UID != "" && !k.ForNamespace(id), err
}

// Owner returns the Service's namespace and name, which may be cut short.
func (k Kept) Owner() (owner cloud.Owner) {
	start, _, _ := strings.Cut(k.Label, ".")
	owner.Namespace, owner.Name, _ = strings.Cut(start, "_")
	return owner
}

func (k Kept) word() string {
	switch {
	case k.Namespace != "":
		return "kept-" + k.Cluster + "-n" + k.Namespace
	case k.Service != "":
		return "kept-" + k.Cluster + "-s" + k.Service
	}
	return "kept-" + k.Cluster
}

// EIPName is the name of a kept EIP.
func (k Kept) EIPName() string {
	if k.Cluster == "" {
		return model.Truncate(k.Label, maxEIPName)
	}
	return k.word() + "." + shorten(k.Label)
}

// Description replaces the description of a load balancer that is kept.
func (k Kept) Description(owner cloud.Owner, has string) string {
	notice := fmt.Sprintf("%s%s was deleted.", KeptNotice, owner)
	if k.Cluster == "" {
		return notice
	}
	return WithNotesOf(has, notice+" "+k.word())
}

// WithNotesOf appends the notes of has that describe the load balancer itself, and so hold for its next owner too.
func WithNotesOf(has, description string) string {
	for _, note := range []Note{BandwidthV6, EIP, TagKeys} {
		description = note.AddTo(description, note.In(has))
	}
	return description
}

// KeptOnEIP reads an EIP that has no mark. The name of its bandwidth counts only on a cloud without aliases.
func KeptOnEIP(e model.EIP, can model.Capabilities) (Kept, bool) {
	name := e.Alias
	if name == "" && can.NoEIPAlias && e.ShareType == model.OwnBandwidth {
		name = e.BandwidthName
	}
	switch m := keptEIPName.FindStringSubmatch(name); {
	case OnEIP(e).Present:
		return Kept{}, false
	case m != nil:
		return Kept{Cluster: m[1], Namespace: m[2], Service: m[3], Label: m[4]}, true
	}
	return Kept{Label: name}, namespaceAndName.MatchString(name)
}

// KeptOnBalancer reads a load balancer that has no mark.
func KeptOnBalancer(lb model.Balancer) (Kept, bool) {
	if !strings.HasPrefix(lb.Description, KeptNotice) || OnBalancer(lb).Present {
		return Kept{}, false
	}
	m := keptDescription.FindStringSubmatch(lb.Description)
	if m == nil {
		return Kept{}, true
	}
	return Kept{Label: m[1] + "_" + m[2], Cluster: m[3], Namespace: m[4], Service: m[5]}, true
}
