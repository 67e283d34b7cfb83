package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"hawser.io/hawser/internal/cli/check"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/internal/setting/textfile"
)

// format is the value of a command's -o flag.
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
func (f *format) print(out io.Writer, r report) error {
	var text strings.Builder
	if *f == "text" {
		if err := r.WriteText(&text); err != nil {
			return err
		}
		_, err := io.WriteString(out, textfile.Escape(text.String()))
		return err
	}
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return err
	}
	_, err := io.WriteString(out, textfile.EscapeJSON(text.String()))
	return err
}

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [--cloud-config FILE] [-o json] [FILE...]",
		Short: "Validate Services, the ConfigMap and the cloud-config offline",
		Long: "Validate Services, the ConfigMap of defaults and the cloud-config, and print the effective settings.\n" +
			"Files hold YAML or JSON; - is standard input. Nothing is asked of a cluster or a cloud. Errors give exit code 1.",
		Example:               "  hawser check service.yaml\n  kubectl get services,configmaps -A -o yaml | hawser check -",
		DisableFlagsInUseLine: true,
	}
	output := addOutputFlag(cmd)
	cloudConfig := cmd.Flags().String("cloud-config", "", "A cloud-config file to validate")
	providerName := cmd.Flags().String("cloud-provider", "", providerUsage+"the cloud-config's format or the annotations tell")
	var configNamespace string
	addConfigNamespaceFlag(cmd.Flags(), &configNamespace)
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		if len(files) == 0 && *cloudConfig == "" {
			return errors.New("nothing to check; name files, - for standard input, or --cloud-config")
		}
		checker := check.Checker{ConfigNamespace: configNamespace}
		for _, name := range files {
			readManifests(&checker, name, cmd.InOrStdin())
		}
		d, err := driverFor(*providerName, *cloudConfig, &checker)
		if err != nil {
			return err
		}
		if err := d.checkConfigNamespace(configNamespace); err != nil {
			return err
		}
		found, err := d.inspect(*cloudConfig)
		if checker.Provider = found.Provider; *cloudConfig != "" {
			checker.Lead(describeCloudConfig(*cloudConfig, found, err))
		}
		result := checker.Report()
		if err := output.print(cmd.OutOrStdout(), result); err != nil {
			return fmt.Errorf("printing the report: %w", err)
		}
		if !result.OK {
			return errReported
		}
		return nil
	}
	return cmd
}

func readManifests(checker *check.Checker, name string, stdin io.Reader) {
	if name == "-" {
		checker.Read("standard input", stdin)
		return
	}
	file, err := os.Open(name)
	if err != nil {
		checker.Add(check.Unreadable("File", name, err))
		return
	}
	defer file.Close()
	checker.Read(name, file)
}

// driverFor takes the flag's word, else the cloud-config's. Without either, it is the only cloud whose annotations the Services have.
func driverFor(name, cloudConfig string, checker *check.Checker) (*driver, error) {
	if name != "" {
		return driverNamed(name)
	}
	if cloudConfig != "" {
		return cmp.Or(driverOf(cloudConfig), drivers[0]), nil
	}
	usual := drivers[0].defaults.Table
	for _, d := range drivers[1:] {
		if checker.Uses(d.defaults.Table, usual) && !checker.Uses(usual, d.defaults.Table) {
			return d, nil
		}
	}
	return drivers[0], nil
}

func describeCloudConfig(path string, found inspection, err error) check.Object {
	const kind = "cloud-config"
	if err != nil {
		return check.Unreadable(kind, path, err)
	}
	o := check.Object{Kind: kind, File: path, Settings: found.settings}
	for _, warning := range found.warnings {
		o.Findings = append(o.Findings, setting.Finding{Severity: setting.Warning, Message: warning})
	}
	return o
}
