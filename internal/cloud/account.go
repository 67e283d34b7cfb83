package cloud

import (
	"errors"
	"strings"
	"time"
)

// FailedBy is the check that a cloud error has failed. The error's remedy, if it has one, becomes the fix.
func FailedBy(name string, err error, otherwise string) Check {
	check := Failed.Of(name, "%s", Describe(err)).FixedBy("%s", otherwise)
	if failure, ok := errors.AsType[*Error](err); ok && failure.Remedy != "" {
		check.Detail, check.Fix = strings.TrimSuffix(check.Detail, "; "+failure.Remedy), failure.Remedy
	}
	return check
}

// CheckClock judges how far this machine is from a cloud that refuses signatures from limit on.
func CheckClock(off, limit time.Duration) Check {
	const name = "clock"
	verdict := Warned
	switch {
	case off < time.Minute:
		return Passed.Of(name, "this machine is within a minute of the cloud")
	case off >= limit:
		verdict = Failed
	}
	return verdict.Of(name, "this machine is %.0f minutes from the cloud's time, which refuses signatures from %.0f minutes on", off.Minutes(), limit.Minutes()).
		FixedBy("set up time synchronisation on this machine")
}

// Trial is a read that was made to test a right.
type Trial struct {
	// Right is in the cloud's own words, and Grant says how to give it.
	Right, Grant string
	// For names what alone needs it. It is empty for a right that is essential.
	For string
	Err error
}

// CheckTrials lists the rights that are missing.
func CheckTrials(trials []Trial) Check {
	all := Passed.Of("IAM", "%d kinds of read are allowed; a refused write shows under its Service", len(trials))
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
		if t.For != "" {
			check.Verdict, check.Detail = Warned, check.Detail+" (needed for "+t.For+")"
		}
		all.Detail, all.Checks = "", append(all.Checks, check)
	}
	return all
}
