package api

import (
	"cmp"
	"context"
	"errors"
	"maps"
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
	// defaultMetadataURL is used only with auth-method = agency.
	defaultMetadataURL = "http://169.254.169.254"
)

// agencyKey gets a temporary key from the metadata service, as the SDK's core/auth/internal/metadata_accessor.go does. It runs
// about once an hour, so it does not cache the metadata token.
func (c *Client) agencyKey(ctx context.Context, base string) (credentials.Key, error) {
	base = cmp.Or(base, defaultMetadataURL)
	r := metadata.put("CreateMetadataToken", "/meta-data/latest/api/token").withHeader("X-Metadata-Token-Ttl-Seconds", "300")
	reply, err := c.askMetadata(ctx, base, r, config.Secret{})
	withoutTokens := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusServiceUnavailable}
	if failure, ok := errors.AsType[*cloud.Error](err); ok && !slices.Contains(withoutTokens, failure.Status) {
		return credentials.Key{}, err
	}
	r = metadata.get("ShowSecurityKey", "/openstack/latest/securitykey")
	token := strings.TrimSpace(string(reply.Body))
	if token != "" {
		r = r.withHeader("X-Metadata-Token", token)
	}
	reply, err = c.askMetadata(ctx, base, r, config.NewSecret(token))
	if err != nil {
		return credentials.Key{}, err
	}
	return temporaryKey(r, reply.Body)
}

func (c *Client) askMetadata(ctx context.Context, base string, r call, token config.Secret) (transport.Reply, error) {
	reply, err := c.metadata.Do(ctx, transport.Call{
		Service: string(r.service), Operation: r.op,
		Request: func(ctx context.Context) (*http.Request, error) {
			request, err := http.NewRequestWithContext(ctx, r.method, base+r.path, http.NoBody)
			if err == nil {
				maps.Copy(request.Header, r.header)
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
