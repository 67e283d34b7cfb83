package model

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEveryFormOfTime(t *testing.T) {
	for _, text := range []Time{"2021-07-26T02:46:31Z", "2021-07-26T02:46:31", "2021-07-26 02:46:31", "2021-07-26 02:46:31.595173"} {
		require.Equal(t, time.Date(2021, 7, 26, 2, 46, 31, 0, time.UTC), text.Parse().Truncate(time.Second), text)
	}
	require.Zero(t, Time("").Parse())
}
