package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"hawser.io/hawser/internal/setting/textfile"
)

type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("use text or json")
	}
	*f = format(value)
	return nil
}

func addOutputFlag(cmd *cobra.Command) *format {
	f := format("text")
	cmd.Flags().VarP(&f, "output", "o", "text or json")
	complete(cmd, "output", "text", "json")
	return &f
}

// report is a command's result, which also marshals to its JSON output.
type report interface {
	WriteText(io.Writer) error
}

// print escapes what it writes, since reports hold names from manifests and from the cloud.
func (f *format) print(out io.Writer, what string, r report) (err error) {
	var text strings.Builder
	escape := textfile.Escape
	if *f == "text" {
		err = r.WriteText(&text)
	} else {
		escape = textfile.EscapeJSON
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(r)
	}
	if err == nil {
		_, err = io.WriteString(out, escape(text.String()))
	}
	if err != nil {
		return fmt.Errorf("printing the %s: %w", what, err)
	}
	return nil
}
