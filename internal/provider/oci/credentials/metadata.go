package credentials

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/oci/config"
)

type metadata struct {
	client *transport.Client
	url    string
	remedy string
}

func newMetadata(cfg *config.Config, remedy string) metadata {
	return metadata{transport.New(transport.NewDirect(), transport.Options{Timeout: 5 * time.Second}), cfg.MetadataURL, remedy}
}

func (m metadata) get(ctx context.Context, op, path string) ([]byte, error) {
	reply, err := m.client.Do(ctx, transport.Call{
		Service: "metadata", Operation: op,
		Request: func(ctx context.Context) (*http.Request, error) {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.url+path, http.NoBody)
			if err == nil {
				request.Header.Set("Authorization", "Bearer Oracle")
			}
			return request, err
		},
		// The body stays out of the error, since this service hands out a private key.
		Refusal: func(transport.Reply) *cloud.Error { return &cloud.Error{Kind: cloud.OutcomeUnknown} },
	})
	if failure, ok := errors.AsType[*cloud.Error](err); ok {
		failure.Kind, failure.Remedy = cloud.OutcomeUnknown, m.remedy
	}
	return reply.Body, err
}

func (m metadata) unusable(op, message string) *cloud.Error {
	return &cloud.Error{Op: "metadata " + op, Message: message, Remedy: m.remedy}
}

// Locate fills in the region and the compartment from the instance's metadata. It makes no call if the file has both.
func Locate(ctx context.Context, cfg *config.Config) error {
	var missing []string
	if cfg.Region == "" {
		missing = append(missing, "auth.region")
	}
	if cfg.Compartment == "" {
		missing = append(missing, "compartment")
	}
	if len(missing) == 0 {
		return nil
	}
	keys := strings.Join(missing, " and ")
	m := newMetadata(cfg, "set "+keys+" in the cloud-config, or run on the host's network of an OCI instance")
	if err := m.locate(ctx, cfg); err != nil {
		return fmt.Errorf("taking %s from the instance's metadata: %w", keys, err)
	}
	return nil
}

func (m metadata) locate(ctx context.Context, cfg *config.Config) error {
	const op = "GetInstance"
	body, err := m.get(ctx, op, "/instance/")
	if err != nil {
		return err
	}
	var instance struct {
		Compartment string            `json:"compartmentId"`
		Region      string            `json:"canonicalRegionName"`
		RegionKey   string            `json:"region"`
		RegionInfo  config.RegionInfo `json:"regionInfo"`
	}
	err = json.Unmarshal(body, &instance)
	region, compartment := cmp.Or(cfg.Region, instance.Region, instance.RegionKey), cmp.Or(cfg.Compartment, instance.Compartment)
	if err != nil || region == "" || compartment == "" {
		return m.unusable(op, "the reply does not describe an OCI instance")
	}
	if cfg.Region == "" {
		if err := cfg.SetRegion(region, instance.RegionInfo); err != nil {
			return err
		}
	}
	cfg.Compartment = compartment
	return nil
}
