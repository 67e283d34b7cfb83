package cloudconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The providers' tests cover this package through their own files. These cover what they cannot see.

func TestRedact(t *testing.T) {
	secret := NewSecret(`a "b"&c`)
	for text, want := range map[string]string{
		`wrong: a "b"&c`:                         "wrong: [redacted]",
		`{"password": "a \"b\"\u0026c"}`:         `{"password": "[redacted]"}`,
		"secret=a+%22b%22%26c":                   "secret=[redacted]",
		"bad\r\n-----BEGIN PRIVATE KEY-----\nAA": "bad [redacted]",
		strings.Repeat("x", 501):                 strings.Repeat("x", 500) + "...",
	} {
		assert.Equal(t, want, Redact(text, secret, Secret{}))
	}
}

func TestReadToken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	_, err := ReadToken(path)
	require.ErrorIs(t, err, os.ErrNotExist)
	for content, want := range map[string]string{"a.b.c\r\n": "a.b.c", "\n": "", strings.Repeat("x", MaxSize+1): ""} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		token, err := ReadToken(path)
		assert.Equal(t, want, token.Reveal())
		assert.Equal(t, want == "", err != nil)
	}
}
