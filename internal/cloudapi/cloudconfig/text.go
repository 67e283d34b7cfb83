package cloudconfig

import (
	"fmt"
	"regexp"

	"hawser.io/hawser/internal/setting/textfile"
)

// lookalike finds a character that word processors, web pages and joined files leave at the start of a key or value,
// where a parser would take it for content.
var lookalike = regexp.MustCompile(`(?m)^[ \t]*(?:"[\w.-]+"|[\w.-]*)[ \t]*[:=]?[ \t]*([\x{a0}\x{feff}\x1a“”„‘’])`)

// Text decodes a cloud-config to lines that end in "\n".
func Text(data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", fmt.Errorf("it is larger than %d KiB; check that this is the right file", MaxSize>>10)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", err
	}
	if at := lookalike.FindStringSubmatchIndex(text); at != nil {
		return "", fmt.Errorf("line %d has %s", textfile.LineAt(text, at[2]), explain(text[at[2]:at[3]]))
	}
	return text, nil
}

func explain(character string) string {
	switch character {
	case "\u00a0":
		return "a no-break space; type an ordinary one"
	case "\ufeff":
		return "a byte order mark, as joining two files leaves; remove it"
	case "\x1a":
		return "a Ctrl-Z; remove it"
	}
	return `a typographic quote; use straight quotes (")`
}
