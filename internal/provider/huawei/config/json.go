package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/setting/textfile"
)

// legacy holds the duplicate and unused keys of the JSON form of kubernetes-sigs/cloud-provider-huaweicloud (up to v0.19.14).
type legacy struct {
	region, ecs, dedicated, classic                           value
	authSecret, balancerSecret, algorithm, enterprise, server value
	unused                                                    value
}

type jsonKey struct {
	path string
	into *value
}

func (s *source) jsonKeys(l *legacy) []jsonKey {
	g := &s.Global
	return []jsonKey{
		{"Auth.AccessKey", &g.AccessKey}, {"Auth.SecretKey", &g.SecretKey}, {"Auth.SecretName", &l.authSecret},
		{"Auth.Region", &g.Region}, {"Auth.Cloud", &g.Cloud}, {"Auth.ProjectID", &g.ProjectID}, {"Auth.DomainID", &l.unused},
		{"Auth.IAMEndpoint", &g.IAMEndpoint}, {"Auth.ECSEndpoint", &g.ECSEndpoint},
		{"LoadBalancer.region", &l.region}, {"LoadBalancer.tenantId", &g.TenantID}, {"LoadBalancer.secretName", &l.balancerSecret},
		{"LoadBalancer.vpcId", &s.VPC.ID}, {"LoadBalancer.subnetId", &s.VPC.SubnetID},
		{"LoadBalancer.ecsEndpoint", &l.ecs}, {"LoadBalancer.vpcEndpoint", &g.VPCEndpoint}, {"LoadBalancer.natEndpoint", &g.NATEndpoint},
		{"LoadBalancer.albEndpoint", &g.ELBEndpoint}, {"LoadBalancer.plbEndpoint", &l.dedicated}, {"LoadBalancer.elbEndpoint", &l.classic},
		{"LoadBalancer.elbAlgorithm", &l.algorithm}, {"LoadBalancer.enterpriseEnable", &l.enterprise},
		{"LoadBalancer.apiserver", &l.server}, {"LoadBalancer.signerType", &l.unused},
	}
}

func (s *source) readJSON(text string) error {
	// The decoder's own message would quote the file.
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		return fmt.Errorf("line %d is not valid JSON: put keys and values in straight double quotes, "+
			"with commas between the members but none after the last, and no comments", textfile.LineAt(text, int(fault.Offset)-1))
	}
	var l legacy
	r := jsonReader{source: s, text: text, decoder: json.NewDecoder(strings.NewReader(text)), keys: s.jsonKeys(&l)}
	r.decoder.UseNumber()
	for _, key := range r.keys {
		s.places[key.into] = key.path
	}
	if err := r.read(""); err != nil {
		return err
	}
	s.merge(&l)
	s.explain(&l)
	return nil
}

// jsonReader walks the tokens, since json.Unmarshal gives neither lines nor unknown keys.
type jsonReader struct {
	*source
	text    string
	decoder *json.Decoder
	keys    []jsonKey
}

// read reads the value at path, which is empty for the whole document.
func (r *jsonReader) read(path string) error {
	line := textfile.LineAt(r.text, int(r.decoder.InputOffset()))
	key, known := r.find(path)
	if !known {
		r.Warn("line %d: the unknown key %s is ignored", line, cloudconfig.Quote(path))
		return r.decoder.Decode(new(json.RawMessage))
	}
	token, err := r.decoder.Token()
	if err != nil || token == nil {
		return err
	}
	_, nested := token.(json.Delim)
	switch {
	case key.into != nil && nested:
		return fmt.Errorf("line %d: %s must be a string", line, key.path)
	case key.into != nil:
		*key.into, r.places[key.into] = value(fmt.Sprint(token)), fmt.Sprintf("line %d: %s", line, key.path)
		return nil
	case token != json.Delim('{'):
		return fmt.Errorf("line %d: %s must be an object", line, key.path)
	}
	for r.decoder.More() {
		name, err := r.decoder.Token()
		if err != nil {
			return err
		}
		if err := r.read(strings.TrimPrefix(fmt.Sprint(key.path, ".", cmp.Or(name, " ")), ".")); err != nil {
			return err
		}
	}
	_, err = r.decoder.Token()
	return err
}

// find leaves into nil for the document and its two objects.
func (r *jsonReader) find(path string) (jsonKey, bool) {
	plain := strings.NewReplacer("_", "", "-", "", " ", "").Replace(path)
	for _, key := range append([]jsonKey{{path: ""}, {path: "Auth"}, {path: "LoadBalancer"}}, r.keys...) {
		if strings.EqualFold(key.path, plain) {
			return key, true
		}
	}
	return jsonKey{}, false
}

// outdatedCloud is the domain in that controller's sample file. Huawei Cloud no longer uses it.
const outdatedCloud = "myhwclouds.com"

func (s *source) merge(l *legacy) {
	g := &s.Global
	adopt := func(into *value, others ...*value) {
		for _, other := range others {
			if into.String() == "" && other.String() != "" {
				*into, s.places[into] = *other, s.place(other)
			}
		}
	}
	// Two different regions are an error: in the wrong one every server seems gone, and every Node would be deleted.
	adopt(&g.Region, s.either(&g.Region, &l.region))
	adopt(&g.ECSEndpoint, &l.ecs)
	adopt(&g.ELBEndpoint, &l.dedicated, &l.classic)
	if strings.EqualFold(g.Cloud.String(), outdatedCloud) {
		s.Warn("%s is ignored: %s is outdated, so the endpoints or else %s give the domain", s.place(&g.Cloud), outdatedCloud, DefaultCloud)
		g.Cloud = ""
	}
}

func (s *source) explain(l *legacy) {
	for _, name := range []*value{&l.authSecret, &l.balancerSecret} {
		if name.String() != "" {
			s.Warn("%s is ignored: no Secret is read by name, and one credential serves every namespace; put it in Auth.AccessKey and "+
				"Auth.SecretKey, or pass the Secret's keys as %s and %s with secretKeyRef", s.place(name), envAccessKey, envSecretKey)
		}
	}
	if l.server.String() != "" {
		s.Warn("%s is ignored: the API server and its CA come from the pod's service account or --kubeconfig", s.place(&l.server))
	}
	if s.boolean(&l.enterprise) {
		s.Warn("%s is ignored: to create resources in an enterprise project, set enterprise-project-id in the INI form", s.place(&l.enterprise))
	}
	wanted := "LEAST_CONNECTIONS or SOURCE_IP"
	switch strings.ReplaceAll(strings.ToLower(l.algorithm.String()), "_", "") {
	case "", "roundrobin":
		return
	case "leastconn", "leastconnections":
		wanted = "LEAST_CONNECTIONS"
	case "source", "sourceip":
		wanted = "SOURCE_IP"
	}
	s.Warn("%s is ignored: set lb-algorithm to %s under loadBalancerOption in the ConfigMap loadbalancer-config", s.place(&l.algorithm), wanted)
}
