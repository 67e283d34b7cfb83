package textfile

import (
	"strconv"
	"strings"
	"unicode"
)

// Escape writes what a terminal would act on, such as the start of an escape sequence, as in a Go string. Line breaks stay.
func Escape(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// OneLine is [Escape] for text that must not start a line of its own.
func OneLine(text string) string { return Escape(strings.Join(strings.Fields(text), " ")) }
