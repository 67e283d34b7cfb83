package doctor

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"hawser.io/hawser/internal/cloud"
)

// Report is the output of `hawser doctor -o json`.
type Report struct {
	OK       bool          `json:"ok"`
	Failed   int           `json:"failed"`
	Warnings int           `json:"warnings"`
	Checks   []cloud.Check `json:"checks"`
	Style    Style         `json:"-"`
}

// Style holds the options of the text output.
type Style struct {
	// Terminal draws with box characters, and Colour adds escape sequences.
	Terminal, Colour bool
	// ExpandAll also shows the details of checks that passed.
	ExpandAll bool
}

func newReport(checks []cloud.Check) Report {
	r := Report{Checks: checks, Failed: tally(checks, cloud.Failed), Warnings: tally(checks, cloud.Warned)}
	r.OK = r.Failed == 0
	markAffected(checks)
	return r
}

func tally(checks []cloud.Check, verdict cloud.Verdict) (n int) {
	for _, c := range checks {
		n += tally(c.Checks, verdict)
		if c.Verdict == verdict {
			n++
		}
	}
	return n
}

func markAffected(checks []cloud.Check) {
	for i, c := range checks {
		markAffected(c.Checks)
		if c.Verdict == cloud.Passed && tally(c.Checks, cloud.Failed)+tally(c.Checks, cloud.Affected) > 0 {
			checks[i].Verdict = cloud.Affected
		}
	}
}

// WriteText prints the report for people.
func (r Report) WriteText(out io.Writer) error {
	var b strings.Builder
	for _, c := range r.Checks {
		if !r.Style.ExpandAll && c.Verdict == cloud.Passed && tally(c.Checks, cloud.Warned)+tally(c.Checks, cloud.Skipped) == 0 {
			c.Checks = nil
		}
		r.Style.draw(&b, c, "", "")
	}
	if r.Failed+r.Warnings == 0 {
		b.WriteString("\nNothing is wrong.\n")
	} else {
		fmt.Fprintf(&b, "\n%s, %s.\n", count(r.Failed, "failure"), count(r.Warnings, "warning"))
	}
	_, err := io.WriteString(out, b.String())
	return err
}

const verdictWidth = 10

// draw puts branch before the check's own line, and trunk before those under it.
func (s Style) draw(b *strings.Builder, c cloud.Check, branch, trunk string) {
	fork, end, through := "|- ", "`- ", "|  "
	if s.Terminal {
		fork, end, through = "├─ ", "└─ ", "│  "
	}
	fmt.Fprintf(b, "%s%s%s\n", s.label(c.Verdict), branch, printable(strings.TrimSuffix(c.Name+": "+c.Detail, ": ")))
	if c.Fix != "" {
		fmt.Fprintf(b, "%*s%s  fix: %s\n", verdictWidth, "", trunk, printable(c.Fix))
	}
	for i, child := range c.Checks {
		if i < len(c.Checks)-1 {
			s.draw(b, child, trunk+fork, trunk+through)
		} else {
			s.draw(b, child, trunk+end, trunk+"   ")
		}
	}
}

func (s Style) label(verdict cloud.Verdict) string {
	text := fmt.Sprintf("%-*s", verdictWidth, verdict)
	if verdict == cloud.Failed {
		text = strings.ToUpper(text)
	}
	if !s.Colour {
		return text
	}
	const green, yellow, boldRed, red, faint = "32", "33", "1;31", "31", "2"
	colours := map[cloud.Verdict]string{cloud.Passed: green, cloud.Warned: yellow, cloud.Failed: boldRed, cloud.Affected: red, cloud.Skipped: faint}
	return "\x1b[" + colours[verdict] + "m" + text + "\x1b[0m"
}

// printable keeps control characters in names from breaking a line or reaching the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
