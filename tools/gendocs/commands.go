package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"hawser.io/hawser/internal/cli"
	"hawser.io/hawser/internal/cli/manager"
)

// commandsReference renders the commands and Hawser's own flags as Markdown.
func commandsReference() (string, error) {
	root, err := cli.NewRoot(context.Background())
	if err != nil {
		return "", err
	}
	var b strings.Builder
	for _, command := range root.Commands() {
		if command.HasAvailableFlags() {
			example := strings.ReplaceAll("\n"+command.Example, "\n  ", "\n")
			fmt.Fprintf(&b, "\n## hawser %s\n\n%s\n\n```sh%s\n```\n", command.Name(), command.Long, example)
			tabulate(&b, command.Flags())
		}
	}
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(manager.Flags).AddTo(own)
	b.WriteString("\n## The controllers\n")
	tabulate(&b, own)
	b.WriteString("\nThe other flags are those of every cloud controller manager, and `hawser flags` explains them all. " +
		"Hawser changes these defaults:\n\n| Flag | Default |\n|---|---|\n")
	for _, name := range []string{
		"concurrent-node-lifecycle-syncs", "concurrent-node-syncs", "concurrent-service-syncs",
		"kube-api-burst", "kube-api-qps", "node-status-update-frequency", "profiling",
	} {
		fmt.Fprintf(&b, "| `--%s` | `%s` |\n", name, root.Flag(name).DefValue)
	}
	return b.String(), nil
}

func tabulate(b *strings.Builder, flags *pflag.FlagSet) {
	b.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n")
	flags.VisitAll(func(f *pflag.Flag) {
		name, value := "`--"+f.Name+"`", ""
		if f.Shorthand != "" {
			name = "`-" + f.Shorthand + "`, " + name
		}
		if f.DefValue != "" {
			value = "`" + f.DefValue + "`"
		}
		fmt.Fprintf(b, "| %s | %s | %s |\n", name, value, strings.Join(strings.Fields(f.Usage), " "))
	})
}
