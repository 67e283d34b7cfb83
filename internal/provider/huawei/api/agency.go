package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/credentials"
)

const (
	metadata service = "metadata"
	// defaultMetadataURL is asked only with auth-method = agency.
	defaultMetadataURL = "http://169.254.169.254"
)

// agencyKey follows the SDK's core/auth/internal/metadata_accessor.go, but gets a token each time:
// it is asked about once an hour.
func (c *Client) agencyKey(ctx context.Context, base string) (credentials.Key, error) {
	base = cmp.Or(base, defaultMetadataURL)
	r := call{service: metadata, op: "CreateMetadataToken", method: http.MethodPut, path: "/meta-data/latest/api/token"}
	reply, err := c.askMetadata(ctx, base, r, http.Header{"X-Metadata-Token-Ttl-Seconds": {"300"}}, config.Secret{})
	withoutTokens := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusServiceUnavailable}
	if failure, ok := errors.AsType[*cloud.Error](err); ok && !slices.Contains(withoutTokens, failure.Status) {
		return credentials.Key{}, err
	}
	header, token := http.Header{}, strings.TrimSpace(string(reply.Body))
	if token != "" {
		header.Set("X-Metadata-Token", token)
	}
	r = call{service: metadata, op: "ShowSecurityKey", method: http.MethodGet, path: "/openstack/latest/securitykey"}
	if reply, err = c.askMetadata(ctx, base, r, header, config.NewSecret(token)); err != nil {
		return credentials.Key{}, err
	}
	return temporaryKey(r, reply.Body)
}

func (c *Client) askMetadata(ctx context.Context, base string, r call, header http.Header, token config.Secret) (transport.Reply, error) {
	reply, err := c.metadata.Do(ctx, transport.Call{
		Service: string(r.service), Operation: r.op,
		Request: func(ctx context.Context) (*http.Request, error) {
			request, err := http.NewRequestWithContext(ctx, r.method, base+r.path, http.NoBody)
			if err == nil {
				request.Header = header
			}
			return request, err
		},
		Refusal: func(reply transport.Reply) *cloud.Error { return refusal(metadata, reply, token) },
	})
	if failure, ok := errors.AsType[*cloud.Error](err); ok {
		failure.Remedy = "auth-method = agency needs an IAM agency on every server that can run Hawser, and a pod on the host's network"
	}
	return reply, err
}
