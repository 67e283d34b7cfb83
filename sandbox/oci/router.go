package oci

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const (
	serviceCore     = "iaas"
	serviceLB       = string(LB)
	serviceNLB      = string(NLB)
	serviceIdentity = "identity"
	serviceAuth     = "auth"
	// serviceCertificates is the management API of the Certificates service.
	serviceCertificates = "certificatesmanagement"
)

var (
	services = []string{serviceCore, serviceLB, serviceNLB, serviceIdentity, serviceAuth, serviceCertificates}
	versions = map[string]string{
		serviceCore: "/20160918", serviceLB: "/20170115", serviceNLB: "/20200501", serviceIdentity: "/20160918", serviceCertificates: "/20210224",
	}
)

func versioned(service, path string) string {
	return versions[service] + strings.TrimPrefix(path, versions[service])
}

func (c *Cloud) host(service string) string {
	switch service {
	case serviceLB:
		service = serviceCore
	case serviceNLB:
		return "network-load-balancer-api." + c.opts.Region + ".oci." + c.opts.Domain
	case serviceIdentity, serviceCertificates:
		return service + "." + c.opts.Region + ".oci." + c.opts.Domain
	}
	return service + "." + c.opts.Region + "." + c.opts.Domain
}

func (c *Cloud) identityDomainHost() string { return "idcs-sandbox.identity." + c.opts.Domain }

// Endpoint is the URL of a service, without its version: iaas, lb, nlb, identity, auth or certificatesmanagement.
func (c *Cloud) Endpoint(service string) string { return "https://" + c.host(service) }

// Hosts are all the names that the cloud answers to.
func (c *Cloud) Hosts() []string {
	return append(slices.Compact(mapped(services, c.host)), c.identityDomainHost())
}

func (c *Cloud) serves(host string, to *route) bool {
	if addr, err := netip.ParseAddrPort(host); err == nil {
		return addr.Addr().IsLoopback()
	}
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if to.operation == exchangeToken {
		return host == c.identityDomainHost()
	}
	return host == c.host(to.service)
}

// A handler returns what is to be encoded as the answer, or nil.
type handler func(*Cloud, *request) (any, error)

type route struct {
	service, operation, method string
	// segments of the path. A star stands for a parameter.
	segments []string
	dialect  dialect
	handle   handler
}

func (r *route) writes() bool {
	return r.method != http.MethodGet && r.service != serviceAuth && r.operation != getPublicIPByAddress
}

func (r *route) takesRetryToken() bool {
	if r.service == serviceCore {
		return r.operation == "CreateNetworkSecurityGroup"
	}
	return r.writes() && r.method != http.MethodDelete && r.operation != "UpdateNetworkLoadBalancer"
}

func (r *route) status(answer []byte) int {
	switch {
	case answer != nil:
		return http.StatusOK
	case r.service == serviceNLB:
		return http.StatusAccepted
	}
	return http.StatusNoContent
}

func (r *route) match(segments []string) (params []string, ok bool) {
	if len(segments) != len(r.segments) {
		return nil, false
	}
	for i, wanted := range r.segments {
		switch param, err := url.PathUnescape(segments[i]); {
		case wanted == "*" && err == nil && param != "":
			params = append(params, param)
		case wanted != segments[i]:
			return nil, false
		}
	}
	return params, true
}

func newRequest(method string, target *url.URL, body []byte, offered func(*route) bool) (*request, error) {
	segments := strings.Split(strings.TrimSuffix(target.EscapedPath(), "/"), "/")
	for _, to := range routes {
		if to.method != method {
			continue
		}
		if params, ok := to.match(segments); ok && offered(to) {
			return &request{route: to, params: params, query: target.Query(), body: body, answer: http.Header{}}, nil
		}
	}
	return nil, refuse(http.StatusNotFound, "NotFound", "There is no operation %s %s on this host.", method, target.Path)
}

// Operations lists the names that a Call or Fault can have, which are those of Oracle's SDK.
func Operations() []string {
	names := mapped(routes, func(r *route) string { return r.operation })
	slices.Sort(names)
	return slices.Compact(names)
}

// api collects the routes of one service.
type api struct {
	service string
	dialect dialect
	routes  []*route
}

func (a *api) add(operation, pattern string, handle handler) {
	method, path, _ := strings.Cut(pattern, " ")
	a.routes = append(a.routes, &route{a.service, operation, method, strings.Split(versioned(a.service, path), "/"), a.dialect, handle})
}
