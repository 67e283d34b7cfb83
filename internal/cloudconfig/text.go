package cloudconfig

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text decodes a file in UTF-8 or UTF-16, with any line endings, to lines that end in "\n".
func Text(data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", fmt.Errorf("it is larger than %d KiB; check that this is the right file", MaxSize>>10)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(encodingOf(data).NewDecoder()), data)
	if err != nil {
		return "", fmt.Errorf("decoding it: %w; save it as UTF-8", err)
	}
	// Joining files leaves a BOM in the middle, and some DOS tools end a file with Ctrl-Z.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(string(bytes.TrimRight(data, "\x1a"))), nil
}

// encodingOf recognises UTF-16 without a BOM by the zero byte of its first character.
func encodingOf(data []byte) encoding.Encoding {
	switch bytes.IndexByte(data, 0) {
	case 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case 1:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return unicode.UTF8
}
