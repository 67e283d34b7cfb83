package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"hawser.io/hawser/internal/cli/check"
	"hawser.io/hawser/internal/cli/providers"
)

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
	var checker check.Checker
	addConfigNamespaceFlag(cmd.Flags(), &checker.ConfigNamespace)
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		if len(files) == 0 && *cloudConfig == "" {
			return errors.New("nothing to check; name files, - for standard input, or --cloud-config")
		}
		for _, name := range files {
			checker.ReadFile(name, cmd.InOrStdin())
		}
		provider, err := chooseProvider(*providerName, *cloudConfig, &checker)
		if err != nil {
			return err
		}
		if err := provider.CheckConfigNamespace(checker.ConfigNamespace); err != nil {
			return err
		}
		checker.Provider, err = provider.Inspect(*cloudConfig)
		if *cloudConfig != "" {
			checker.AddCloudConfig(*cloudConfig, err)
		}
		result := checker.Report()
		if err := output.print(cmd.OutOrStdout(), "report", result); err != nil {
			return err
		}
		if !result.OK {
			return errReported
		}
		return nil
	}
	return cmd
}

// chooseProvider goes by the flag, then the cloud-config, then the Services' annotations.
func chooseProvider(name, cloudConfig string, checker *check.Checker) (*providers.Provider, error) {
	if name != "" {
		return providers.Named(name)
	}
	if cloudConfig != "" {
		return providers.ForFile(cloudConfig), nil
	}
	fallback := providers.All[0]
	for _, p := range providers.All[1:] {
		if checker.Uses(p.Defaults.Table, fallback.Defaults.Table) && !checker.Uses(fallback.Defaults.Table, p.Defaults.Table) {
			return p, nil
		}
	}
	return fallback, nil
}
