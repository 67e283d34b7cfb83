package adopt

import (
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cli/plan"
	"hawser.io/hawser/internal/cloud"
)

// Report is the output of `hawser adopt -o json`.
type Report struct {
	Services []Move `json:"services"`
	// Unmatched holds what the other cluster has for names that no Service has here.
	Unmatched []Unmatched `json:"unmatched"`

	request Request
	applied bool
}

// Move is the plan of one Service, with what the controller will do after the adoption.
type Move struct {
	plan.Service
	State State `json:"state"`

	service *corev1.Service
	// begun is set once a step may have been sent.
	begun bool
}

// State says how far a [Move] has got.
type State string

// The states.
const (
	Planned        State = "planned"
	Adopted        State = "adopted"
	AlreadyAdopted State = "already adopted"
	// Blocked means that the Service's problems, or the cloud's work in progress, leave no step to take.
	Blocked  State = "blocked"
	Failed   State = "failed"
	NotFound State = "not found"
)

// Unmatched is a resource of the other cluster, with the name of its Service there.
type Unmatched struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	cloud.OwnedResource
}

// Count counts the Services in a state.
func (r *Report) Count(state State) (n int) {
	for _, move := range r.Services {
		if move.State == state {
			n++
		}
	}
	return n
}

// WriteText prints the plan, or once it has been applied only the outcome.
func (r *Report) WriteText(out io.Writer) error {
	var b strings.Builder
	for _, move := range r.Services {
		switch {
		case move.Error != "":
			fmt.Fprintf(&b, "%s/%s: %s: %s\n", move.Namespace, move.Name, move.State, move.Error)
		case move.State == Planned, move.State == Blocked && !r.applied:
			move.Write(&b)
		default:
			fmt.Fprintf(&b, "%s/%s: %s\n", move.Namespace, move.Name, move.State)
		}
	}
	for _, u := range r.Unmatched {
		fmt.Fprintf(&b, "%s/%s: there is no such Service here, so the %s %s stays as it is; create the Service, and run this again\n",
			u.Namespace, u.Name, u.Kind, u.ID)
	}
	if r.applied {
		fmt.Fprintf(&b, "Adopted: %d.", r.Count(Adopted))
	} else {
		fmt.Fprintf(&b, "To adopt: %d.", r.Count(Planned))
	}
	fmt.Fprintf(&b, " Already adopted: %d. Blocked: %d. Errors: %d.\n", r.Count(AlreadyAdopted), r.Count(Blocked), r.Count(Failed))
	if r.request.ID != "" && r.Count(Blocked) > 0 {
		fmt.Fprintf(&b, "The Service cannot get %q. Check that id with `hawser list --all-clusters`, and the problems above.\n", r.request.ID)
	}
	if r.request.Cluster != "" && len(r.Unmatched) == 0 && r.Count(AlreadyAdopted) == len(r.Services) {
		// A mark does not say which cluster its load balancer came from, so a mistyped id looks like a finished adoption.
		fmt.Fprintf(&b, "Nothing is left of the cluster %q. If you expected more, check that id with `hawser list --all-clusters`.\n", r.request.Cluster)
	}
	if r.Count(Adopted) > 0 {
		b.WriteString("The controller moves the members by its next drift check. `kubectl get service` then shows the addresses.\n")
	}
	_, err := io.WriteString(out, b.String())
	return err
}
