package huawei

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	strictjson "sigs.k8s.io/json"
)

// reply is the envelope of an answer: a typed resource or list under the key that the API gives it.
type reply map[string]any

// request is a routed call.
type request struct {
	route  *route
	traits *traits
	params map[string]string
	query  url.Values
	body   []byte
	signed bool
	// key is the one that signed.
	key Key
	// denial is the IAM policy's refusal of the call, or nil.
	denial error
	// emptyListing is set if the key lacks the right to a listing that answers 200 with no items instead of 403.
	emptyListing bool
	header       http.Header
	// subjectToken is set by a login, for the header of its answer.
	subjectToken string
}

func (r *request) id() string { return r.params["id"] }

// version is the first segment of the path: v1, v2, v2.0 or v3.
func (r *request) version() string { return r.route.segments[1] }

func (r *request) v3() bool { return r.version() == "v3" }

// fields are the members of a JSON object as sent. They tell an absent field from an empty or a null one.
type fields map[string]json.RawMessage

func (f fields) null(name string) bool { return string(f[name]) == "null" }

func (f fields) has(name string) bool { return f[name] != nil && !f.null(name) }

func (f fields) require(names ...string) error {
	for _, name := range names {
		if !f.has(name) {
			return invalid("Parameter %s is required.", name)
		}
	}
	return nil
}

// forbid refuses the named fields, for the given reason.
func (f fields) forbid(reason string, names ...string) error {
	if i := slices.IndexFunc(names, f.has); i >= 0 {
		return invalid("Parameter %s %s.", names[i], reason)
	}
	return nil
}

// only refuses every field but the named ones.
func (f fields) only(names ...string) error {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if !slices.Contains(names, name) {
			return invalid("Unrecognized attribute '%s'.", name)
		}
	}
	return nil
}

// nonEmpty refuses an empty string in the named fields.
func (f fields) nonEmpty(names ...string) error {
	for _, name := range names {
		if string(f[name]) == `""` {
			return invalid("Parameter %s must not be empty.", name)
		}
	}
	return nil
}

// decode reads a JSON object over the values that into already holds. Unknown, repeated and wrongly cased keys fail.
func decode(data []byte, into any) (fields, error) {
	var sent fields
	if err := json.Unmarshal(data, &sent); err != nil || sent == nil {
		return nil, invalid("The request body is not a JSON object.")
	}
	violations, err := strictjson.UnmarshalStrict(data, into)
	if err = cmp.Or(append(violations, err)...); err != nil {
		return nil, invalid("Invalid input: %v.", err)
	}
	return sent, nil
}

// unwrap decodes a body that holds one object under key. The v2 APIs know only v2Fields, if any are given.
func (r *request) unwrap(key string, into any, v2Fields ...string) (fields, error) {
	var ignored map[string]json.RawMessage
	envelope, err := decode(r.body, &ignored)
	if err = cmp.Or(err, envelope.only(key), envelope.require(key)); err != nil {
		return nil, err
	}
	sent, err := decode(envelope[key], into)
	if err == nil && len(v2Fields) > 0 && !r.v3() {
		err = sent.only(v2Fields...)
	}
	return sent, cmp.Or(err, r.checkListed(key, sent))
}

func (r *request) checkListed(object string, sent fields) error {
	return sent.forbid("is not supported on this cloud", strings.Fields(r.traits.unlistedFields[object])...)
}

// projectFields are the optional project ids in a request or response body.
type projectFields struct {
	ProjectID string `json:"project_id"`
	TenantID  string `json:"tenant_id"`
}

func (c *Cloud) project() projectFields { return projectFields{c.opts.ProjectID, c.opts.ProjectID} }

func (c *Cloud) checkProject(p projectFields) error {
	for _, id := range []string{p.ProjectID, p.TenantID} {
		if id != "" && id != c.opts.ProjectID {
			return invalid("Project %s is not the one of the credential.", id)
		}
	}
	return nil
}

// enterpriseProject returns the enterprise project that a created resource belongs to.
func (c *Cloud) enterpriseProject(sent fields, id string) (string, error) {
	if !sent.has("enterprise_project_id") {
		return "0", nil
	}
	if uuid.Validate(id) != nil && (id != "0" || !c.traits.enterpriseProjects) {
		return "", invalid("Invalid enterprise_project_id %q.", id)
	}
	return id, nil
}

func check(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return invalid(format, args...)
}

// withCode turns err into a 400 with a specific error code.
func withCode(code string, err error) error {
	if err == nil {
		return nil
	}
	return refuse(http.StatusBadRequest, code, "%s", strings.TrimPrefix(err.Error(), "400: "))
}

func inRange(name string, value, low, high int) error {
	return check(low <= value && value <= high, "Parameter %s is %d, but must be from %d to %d.", name, value, low, high)
}

func oneOf(name, value string, allowed ...string) error {
	return check(slices.Contains(allowed, value), "Parameter %s is %q, but must be one of %q.", name, value, allowed)
}

func maxLength(name, value string, limit int) error {
	return check(utf8.RuneCountInString(value) <= limit, "Parameter %s is longer than %d characters.", name, limit)
}

func checkTexts(name, description string) error {
	return cmp.Or(maxLength("name", name, 255), maxLength("description", description, 255))
}

var plainName = regexp.MustCompile(`^[A-Za-z0-9_.\p{Han}-]{1,64}$`)

// checkPlainName is the rule of VPC and EIP for names.
func checkPlainName(name, value string) error {
	return check(plainName.MatchString(value), "Parameter %s is %q, but must be 1 to 64 letters, digits, _, - or dots.", name, value)
}

// checkPlainDescription is the rule of VPC and NAT for descriptions.
func checkPlainDescription(value string) error {
	return cmp.Or(maxLength("description", value, 255), check(!strings.ContainsAny(value, "<>"), "Parameter description must not contain < or >."))
}

type link struct {
	ID string `json:"id"`
}

func links[T resource](rows []T) []link {
	return mapped(rows, func(row T) link { return link{row.meta().ID} })
}

func idsOf[T resource](rows []T) []string {
	return mapped(rows, func(row T) string { return row.meta().ID })
}

// The services disagree on how to write a time.
const (
	timeZoned  = "2006-01-02T15:04:05Z"
	timeBare   = "2006-01-02T15:04:05"
	timeSpaced = "2006-01-02 15:04:05"
	timeMicro  = "2006-01-02 15:04:05.000000"
)

// stamps are the project and times that most resources show.
type stamps struct {
	projectFields
	CreatedAt string `json:"created_at"`
	UpdatedAt string `json:"updated_at"`
}

func (c *Cloud) stamps(r *request, m Meta) stamps {
	layout := timeBare
	if r.v3() {
		layout = timeZoned
	}
	return stamps{c.project(), m.Created.Format(layout), m.Updated.Format(layout)}
}
