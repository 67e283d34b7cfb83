package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"hawser.io/hawser/internal/cloud"
)

// A large cluster's listings are tens of megabytes a minute, and reading them is most of what an idle controller does.
// So a page is read in one pass, with encoding/json/v2, which is in the standard library only from Go 1.27 on.

// likeV1 reads what encoding/json reads, but without a first pass to check the syntax.
var likeV1 = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

var pageBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readPage visits the items that one reply holds under key, and returns the rest of the reply.
// It may visit some items before it fails.
func readPage[T any](ctx context.Context, c *Client, r call, key string, visit func(T)) (envelope, error) {
	r.buffer = pageBuffers.Get().(*bytes.Buffer)
	defer pageBuffers.Put(r.buffer)
	reply, err := c.exchange(ctx, r, nil)
	if err != nil {
		return nil, err
	}
	rest, found, err := decodePage(reply.Body, key, visit)
	switch {
	case err != nil:
		return nil, r.unreadable(reply, err)
	case !found:
		return nil, r.fail(cloud.OutcomeUnknown, "the reply lacks %q", key)
	}
	return rest, nil
}

// readItems returns the items of one page.
func readItems[T any](ctx context.Context, c *Client, r call, key string) (items []T, _ error) {
	if _, err := readPage(ctx, c, r, key, func(item T) { items = append(items, item) }); err != nil {
		return nil, err
	}
	return items, nil
}

// decodePage keeps no reference to body.
func decodePage[T any](body []byte, key string, visit func(T)) (rest envelope, found bool, _ error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), likeV1)
	rest = envelope{}
	err := decodeEach(decoder, '{', '}', func() error {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		if name == key {
			found = true
			return decodeItems(decoder, visit)
		}
		value, err := decoder.ReadValue()
		rest[name] = bytes.Clone(value)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, false, errors.New("text follows its end")
	}
	return rest, found, nil
}

func decodeItems[T any](decoder *jsontext.Decoder, visit func(T)) error {
	var item, zero T
	return decodeEach(decoder, '[', ']', func() error {
		item = zero
		if err := jsonv2.UnmarshalDecode(decoder, &item); err != nil {
			return err
		}
		visit(item)
		return nil
	})
}

// decodeEach calls next until the object or array has ended. null counts as empty.
func decodeEach(decoder *jsontext.Decoder, begin, end jsontext.Kind, next func() error) error {
	token, err := decoder.ReadToken()
	switch {
	case err != nil, token.Kind() == 'n':
		return err
	case token.Kind() != begin:
		return fmt.Errorf("it has %s in place of %s", token.Kind(), begin)
	}
	for decoder.PeekKind() != end {
		if err := next(); err != nil {
			return err
		}
	}
	_, err = decoder.ReadToken()
	return err
}
