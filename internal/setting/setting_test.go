package setting

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type probe struct {
	Delay, Timeout int
	On             *bool
}

var (
	table = &Table{
		Prefixes: []string{"x/"},
		Ignored:  []Ignored{{Key: "x/actions.*", Why: "it is for an Ingress"}, {Key: "x/mark", Silent: true}, {Field: "lb.old"}},
	}
	algorithm = Declare(table, Enum("FAIR", "FAST"), Info{Key: "x/algorithm", Aliases: []string{"x/method"}, Field: "lb.algorithm", Default: "FAIR"})
	flag      = Declare(table, OnOff.Or(false, "off"), Info{Key: "x/flag", Default: "on"})
	ranges    = Declare(table, List(Range), Info{Key: "x/ranges", SecuresAccess: true})
	probes    = Declare(table, Object(
		FieldOf("delay", Int(1, 50), "", func(p *probe) *int { return &p.Delay }),
		FieldOf("timeout", Int(1, 50), "", func(p *probe) *int { return &p.Timeout }),
		FieldOf("on", Optional(Bool), "", func(p *probe) **bool { return &p.On }),
	), Info{Key: "x/probe", Field: "lb.probe"})
)

func texts(findings []Finding) (texts []string) {
	for _, f := range findings {
		texts = append(texts, string(f.Severity)+" "+f.String())
	}
	return texts
}

func mustDefaults(t *testing.T, document string) *Defaults {
	t.Helper()
	d, findings := table.ParseDefaults(map[string]string{"lb": document})
	require.Empty(t, findings)
	return d
}

func TestAnnotationsAreLaidOverTheConfigMap(t *testing.T) {
	d := mustDefaults(t, `{"algorithm":"FAST","probe":{"delay":7,"timeout":9}}`)
	r := table.Reader(map[string]string{"x/probe": `{"timeout":2}`}, d)
	require.Equal(t, Value[string]{V: "FAST", Source: ConfigMap, Key: "lb.algorithm", Text: "FAST", Given: true}, algorithm.Read(r))
	require.Equal(t, probe{Delay: 7, Timeout: 2}, probes.Read(r).V)
	require.Equal(t, []Effective{{"x/algorithm", "FAST", ConfigMap}, {"x/probe", "delay=7 timeout=2", Annotation}}, r.Effective)

	optOut := algorithm.Read(table.Reader(map[string]string{"x/algorithm": ""}, d))
	require.Equal(t, Value[string]{V: "FAIR", Source: Annotation, Key: "x/algorithm"}, optOut)
}

func TestValuesAsPeopleWriteThem(t *testing.T) {
	clean := mustDefaults(t, `{"algorithm":"FAST","probe":{"delay":7,"on":true}}`)
	for _, document := range []string{
		"\ufeff{\r\n \"Algorithm\": \" fast \",\r\n \"old\": 1, \"probe\": {\"DELAY\": \"7\", \"on\": \"True\", \"timeout\": null}\r\n}\r\n",
		`{"algorithm":"FAST","probe":"{\"delay\":7,\"on\":\"yes\",\"timeout\":\"\"}"}`,
	} {
		r, want := table.Reader(nil, mustDefaults(t, document)), table.Reader(nil, clean)
		require.Equal(t, algorithm.Read(want).V, algorithm.Read(r).V)
		require.Equal(t, probes.Read(want).V, probes.Read(r).V)
	}
	for _, text := range []string{"10.1.2.3/8, 192.0.2.1", "10.0.0.0/8;192.0.2.1/32;", `["10.0.0.0/8", "", "192.0.2.1"]`} {
		got := ranges.Read(table.Reader(map[string]string{"x/ranges": text}, nil)).V
		require.Equal(t, []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("192.0.2.1/32")}, got, text)
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	r := table.Reader(map[string]string{
		"x/algorithm": "FAIR", "x/method": "FAST", "x/flag": "maybe", "x/probe": `{"delay":0,"timout":3}`,
		"x/algorihtm": "FAST", "x/range": "10.0.0.0/8", "x/my-allowlist": "a", "x/actions.redirect": "{}", "x/mark": "1", "other/key": "1",
	}, nil)
	require.True(t, algorithm.Read(r).Invalid)
	require.False(t, flag.Read(r).V)
	require.True(t, probes.Read(r).Invalid)
	require.True(t, ranges.Read(r).Invalid)
	require.Equal(t, []string{
		`warning x/actions.redirect="{}": ignored: it is for an Ingress`,
		`error x/my-allowlist="a": unknown key that seems to ask for encryption, privacy or a certain address; ` +
			`correct or remove it (the nearest known key is x/algorithm)`,
		`error x/method="FAST": contradicts x/algorithm="FAIR"; remove one of the two`,
		`warning x/algorihtm="FAST": unknown key, ignored, since x/algorithm is set`,
		`warning x/flag="maybe": taken as off; use on or off`,
		`error x/probe.delay="0": use a whole number from 1 to 50`,
		`error x/probe.timout="3": unknown field; use timeout instead, or remove it`,
		`error x/range="10.0.0.0/8": unknown key that seems meant to restrict access or to encrypt it; correct or remove it (the nearest known key is x/ranges)`,
	}, texts(r.Finish()))
}

func TestABrokenConfigMapYieldsNoDefaults(t *testing.T) {
	for document, want := range map[string]string{
		"{\n  \"algorithm\": \"FAST\"\n  \"probe\": {}\n}": "lb: invalid JSON at line 3, column 3",
		`["FAST"]`:                             "lb: write the JSON as an object",
		`{"algorithm":"SLOW"}`:                 `lb.algorithm="SLOW": use FAIR or FAST`,
		"{" + strings.Repeat(" ", 1<<16) + "}": "the limit is 65536",
	} {
		d, findings := table.ParseDefaults(map[string]string{"lb": document})
		require.Nil(t, d)
		require.Len(t, findings, 1)
		require.Contains(t, findings[0].String(), want)
	}
}

func TestAnOversizedAnnotationIsRefusedBriefly(t *testing.T) {
	r := table.Reader(map[string]string{"x/ranges": strings.Repeat("10.0.0.0/8,", 2000)}, nil)
	require.True(t, ranges.Read(r).Invalid)
	require.Contains(t, r.Findings[0].Message, "the limit is 16384")
	require.Less(t, len(r.Findings[0].String()), 200)
}
