package api

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth/signer"
	sdkrequest "github.com/huaweicloud/huaweicloud-sdk-go-v3/core/request"

	"hawser.io/hawser/internal/version"
)

func (c *Client) host(s service) string {
	// A proxy may drop the default port from the Host header, which is signed.
	return string(s) + "." + c.config.Region + "." + strings.TrimSuffix(c.config.Cloud, ":443")
}

func (c *Client) request(ctx context.Context, r call, project string, body []byte) (*http.Request, error) {
	var path strings.Builder
	for i, part := range strings.Split(strings.ReplaceAll(r.path, "{project}", project), "{}") {
		if i > 0 {
			path.WriteString(r.args[i-1])
		}
		path.WriteString(part)
	}
	target := url.URL{
		Scheme: "https",
		Host:   c.host(r.service),
		Path:   path.String(),
		// The gateway reads a plus as a plus.
		RawQuery: strings.ReplaceAll(r.query.Encode(), "+", "%20"),
	}
	request, err := http.NewRequestWithContext(ctx, r.method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if project != "" {
		request.Header.Set("X-Project-Id", project)
	}
	if err := c.sign(request, body); err != nil {
		return nil, fmt.Errorf("signing the request: %w", err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "hawser/"+version.Release)
	return request, nil
}

// sign covers the headers set so far, the date and the host. Open Telekom Cloud's load balancer API
// refuses a signature without the host, which the SDK's own clients leave out.
func (c *Client) sign(request *http.Request, body []byte) error {
	b := sdkrequest.NewHttpRequestBuilder().
		WithMethod(request.Method).
		WithEndpoint("https://"+request.URL.Host).
		WithPath(request.URL.Path).
		WithBody("", string(body)).
		AddHeaderParam("Host", request.URL.Host)
	for name := range request.Header {
		b.AddHeaderParam(name, request.Header.Get(name))
	}
	for key, values := range request.URL.Query() {
		// The signer skips any value that is not a reflect.Value.
		b.AddQueryParam(key, reflect.ValueOf(values))
	}
	headers, err := signer.Sign(b.Build(), c.config.AccessKey.Reveal(), c.config.SecretKey.Reveal())
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	return err
}
