package cloudconfig

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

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

func TestFollowAdoptsEachValidEditOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "cloud-config")
		parse := func(data []byte) (*string, error) {
			if len(data) == 0 {
				return nil, errors.New("it is empty")
			}
			return new(string(data)), nil
		}
		var adopted []string
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go Follow(ctx, path, parse, func(text *string) Change {
			adopted = append(adopted, *text)
			return Change{}
		})
		for _, text := range []string{"a", "", "a", "b", "a"} {
			synctest.Wait()
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			// In the bubble, this moves a fake clock and takes no time.
			time.Sleep(3 * FollowPeriod)
		}
		synctest.Wait()
		assert.Equal(t, []string{"a", "b", "a"}, adopted)
	})
}
