package cloud

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/process/panics"
)

// FailedBy turns a cloud error into a failed check. The fix is the error's remedy, and defaults to otherwise.
func FailedBy(name string, err error, otherwise string) Check {
	check := Failed.Of(name, "%s", Describe(err)).FixedBy("%s", otherwise)
	if failure, ok := errors.AsType[*Error](err); ok && failure.Remedy != "" {
		check.Detail, check.Fix = strings.TrimSuffix(check.Detail, "; "+failure.Remedy), failure.Remedy
	}
	return check
}

// CheckClock judges the offset of this machine's clock. The cloud refuses signatures once that reaches limit.
func CheckClock(off, limit time.Duration) Check {
	const name = "clock"
	verdict := Warned
	switch {
	case off < time.Minute:
		return Passed.Of(name, "this machine is within a minute of the cloud")
	case off >= limit:
		verdict = Failed
	}
	return verdict.Of(name, "this machine is %.0f minutes from the cloud's time, which refuses signatures from %.0f minutes on",
		off.Minutes(), limit.Minutes()).FixedBy("set up time synchronisation on this machine")
}

// Trial is a read that tests one IAM permission.
type Trial struct {
	// Right is the cloud's name for the permission, and Grant says how to give it.
	Right, Grant string
	// For names the feature that needs the permission, or is empty if it is essential.
	For string
	// EndpointKeys names the cloud-config keys that determine Endpoint.
	Endpoint, EndpointKeys string
	Read                   func() error
	Err                    error
}

// RunTrials makes the reads concurrently, and sets each Err.
func RunTrials(ctx context.Context, trials []Trial) {
	var reads sync.WaitGroup
	for i := range trials {
		reads.Go(func() { trials[i].Err = panics.Catch(ctx, trials[i].Read) })
	}
	reads.Wait()
}

// CheckEndpoints fails if an essential read got no answer, or one that is not from the cloud's API.
func CheckEndpoints(trials []Trial) Check {
	endpoints := sets.New[string]()
	for _, t := range trials {
		if t.For == "" && Is(t.Err, OutcomeUnknown, NotOffered) {
			check := FailedBy("endpoints", t.Err, "check "+t.EndpointKeys+" in the cloud-config, and HTTPS_PROXY")
			check.Detail = t.Endpoint + ": " + check.Detail
			return check
		}
		endpoints.Insert(t.Endpoint)
	}
	return Passed.Of("endpoints", "%s", strings.Join(sets.List(endpoints), ", "))
}

// CredentialsUntried is the credentials check when the cloud could not be reached.
func CredentialsUntried() Check { return Skipped.Of("credentials", "the cloud did not answer") }

// CredentialsRefused is the check for an [Unauthenticated] error.
func CredentialsRefused(err error) Check {
	return FailedBy("credentials", err, "check the credentials in the cloud-config")
}

// CheckRights lists the permissions that are missing. usable is false if one of them is essential.
func CheckRights(trials []Trial) (all Check, usable bool) {
	all = Passed.Of("IAM", "%d kinds of read are allowed; a refused write shows under its Service", len(trials))
	usable = true
	for _, t := range trials {
		var check Check
		switch {
		case t.Err == nil:
			continue
		case Is(t.Err, Forbidden):
			check = Failed.Of(t.Right, "is refused").FixedBy("%s", t.Grant)
		default:
			check = FailedBy(t.Right, t.Err, "try again")
		}
		if t.For == "" {
			usable = false
		} else {
			check.Verdict, check.Detail = Warned, check.Detail+" (needed for "+t.For+")"
		}
		all.Detail, all.Checks = "", append(all.Checks, check)
	}
	return all, usable
}
