package cli

import (
	"bufio"
	"context"
	"strings"

	"github.com/spf13/cobra"
)

const howToSayYes = "answer y, or add --yes where nobody can answer (kubectl exec needs -it)"

func askYes(ctx context.Context, cmd *cobra.Command, question string) bool {
	answer := ask(ctx, cmd, question)
	if strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes") {
		return true
	}
	cmd.PrintErrln()
	return false
}

func ask(ctx context.Context, cmd *cobra.Command, question string) string {
	cmd.PrintErr(question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.TrimSpace(answer)
	}()
	// Ctrl-C cancels ctx but does not interrupt the read.
	select {
	case answer := <-answers:
		return answer
	case <-ctx.Done():
		return ""
	}
}
