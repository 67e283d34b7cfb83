// Package textfile decodes text files, and makes their text safe to print.
package textfile

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads UTF-8, or UTF-16 with a BOM. Every line of the result ends in "\n".
func Decode(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return "", fmt.Errorf("decoding it: %w; save it as UTF-8", err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", fmt.Errorf("line %d has a zero byte, as UTF-16 without a BOM has; save it as UTF-8", LineAt(text, at))
	}
	return text, nil
}

// LineAt returns the number of the line that holds a byte.
func LineAt(text string, offset int) int { return 1 + strings.Count(text[:max(offset, 0)], "\n") }
