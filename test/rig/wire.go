package rig

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
)

// wire hands requests to the simulated cloud in the caller's goroutine, without TLS or sockets.
type wire struct{ cloud http.Handler }

func (w wire) RoundTrip(request *http.Request) (response *http.Response, err error) {
	received := *request
	received.Host, received.RequestURI = cmp.Or(request.Host, request.URL.Host), request.URL.RequestURI()
	if received.Body == nil {
		received.Body = http.NoBody
	}
	defer received.Body.Close()
	ctx := request.Context()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	defer func() {
		// This panic is how a handler drops its connection.
		if cause := recover(); cause == any(http.ErrAbortHandler) {
			err = cmp.Or(ctx.Err(), io.ErrUnexpectedEOF)
		} else if cause != nil {
			panic(cause)
		}
	}()
	reply := httptest.NewRecorder()
	w.cloud.ServeHTTP(reply, &received)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return reply.Result(), nil
}
