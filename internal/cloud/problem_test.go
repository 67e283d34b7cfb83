package cloud

import (
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/setting"
)

func TestTheDeclarationDecidesWhetherAnEditIsRefused(t *testing.T) {
	refused := []Problem{Blocker(ReasonImmutableSetting, `example.com/size="2": it has 1`)}
	for change, want := range map[setting.Change][]Problem{setting.InPlace: nil, setting.AtCreation: refused, setting.AddOnly: refused} {
		var table setting.Table
		size := setting.Declare(&table, setting.Int(1, 9), setting.Info{Key: "example.com/size", Change: change})
		value := size.Read(table.Reader(map[string]string{size.Key: "2"}, nil))
		require.Equal(t, want, RefuseEdit(value, "it has %d", 1))
	}
}
