package calls

import "encoding/json"

// BodyOf encodes the body of a console call: a string or bytes as they are, and anything else as JSON.
func BodyOf(body any) ([]byte, error) {
	switch body := body.(type) {
	case nil:
		return nil, nil
	case string:
		return []byte(body), nil
	case []byte:
		return body, nil
	}
	return json.Marshal(body)
}
