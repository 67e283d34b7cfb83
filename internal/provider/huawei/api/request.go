package api

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth/signer"
	sdkrequest "github.com/huaweicloud/huaweicloud-sdk-go-v3/core/request"

	"hawser.io/hawser/internal/process/version"
	"hawser.io/hawser/internal/provider/huawei/credentials"
)

func (c *Client) request(ctx context.Context, r call, body []byte) (*http.Request, error) {
	parts := strings.Split(r.path, "{}")
	for i, arg := range r.args {
		parts[i] += arg
	}
	target := url.URL{
		Scheme: "https",
		Host:   c.config.Host(string(r.service)),
		Path:   strings.Join(parts, ""),
		// The gateway does not decode "+" as a space.
		RawQuery: strings.ReplaceAll(r.query.Encode(), "+", "%20"),
	}
	request, err := http.NewRequestWithContext(ctx, r.method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"hawser/" + version.Release}}
	maps.Copy(request.Header, r.header)
	return request, nil
}

// sign covers the project, the security token, the date and the host. Open Telekom Cloud's load
// balancer API refuses a signature without the host, which the SDK's own clients leave out.
func sign(request *http.Request, body []byte, project string, key credentials.Key, now time.Time) error {
	b := sdkrequest.NewHttpRequestBuilder().
		WithMethod(request.Method).
		WithEndpoint("https://"+request.URL.Host).
		WithPath(request.URL.Path).
		WithBody("", string(body)).
		AddHeaderParam("Host", request.URL.Host).
		AddHeaderParam(signer.HeaderXDate, now.UTC().Format(signer.BasicDateFormat))
	for name, value := range map[string]string{"X-Project-Id": project, "X-Security-Token": key.Token.Reveal()} {
		if value != "" {
			request.Header.Set(name, value)
			b.AddHeaderParam(name, value)
		}
	}
	for name, values := range request.URL.Query() {
		// The signer skips any value that is not a reflect.Value.
		b.AddQueryParam(name, reflect.ValueOf(values))
	}
	headers, err := signer.Sign(b.Build(), key.Access.Reveal(), key.Secret.Reveal())
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	return err
}
