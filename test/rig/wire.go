package rig

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
)

// wire hands requests to the simulated cloud in the caller's goroutine, without TLS or sockets.
type wire struct{ cloud http.Handler }

// Interceptor stands between a provider and its simulated cloud. It calls deliver to let the request through.
type Interceptor func(request *http.Request, deliver func(*http.Request) (*http.Response, error)) (*http.Response, error)

type interceptorKey struct{}

// Intercept hands every request that is made with the returned context to the interceptor.
func Intercept(ctx context.Context, interceptor Interceptor) context.Context {
	return context.WithValue(ctx, interceptorKey{}, interceptor)
}

func (w wire) RoundTrip(request *http.Request) (*http.Response, error) {
	if interceptor, ok := request.Context().Value(interceptorKey{}).(Interceptor); ok {
		return interceptor(request, w.deliver)
	}
	return w.deliver(request)
}

func (w wire) deliver(request *http.Request) (response *http.Response, err error) {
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
