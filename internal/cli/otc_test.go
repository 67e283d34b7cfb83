package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cli/providers"
)

func TestTheArgumentsOfOTCsControllerAreAccepted(t *testing.T) {
	require.NoError(t, checkArgs(nil, []string{"/bin/cloud-provider-opentelekomcloud"}))
	provider, err := providers.Named("opentelekomcloud")
	require.NoError(t, err)
	require.Equal(t, "huaweicloud", provider.Name)
	_, err = providers.Named("")
	require.ErrorContains(t, err, "is not set")
}
