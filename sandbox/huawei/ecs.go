package huawei

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

func publishECS(under func(service, prefix string) api, _ traits) {
	v1 := under(serviceECS, "/v1/{p}/cloudservers")
	v1.get("/detail", "ListServersDetails", (*Cloud).listServers)
	v1.get("/{id}", "ShowServer", (*Cloud).showServer)
	v1.get("/{id}/os-interface", "ListServerInterfaces", (*Cloud).listInterfaces)
	under(serviceECS, "/v2.1/{p}").post("/servers/{id}/action", http.StatusAccepted, "ServerAction", (*Cloud).serverAction)
}

type named struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type serverAddress struct {
	Version string     `json:"version"`
	Addr    netip.Addr `json:"addr"`
	Type    string     `json:"OS-EXT-IPS:type"`
	PortID  string     `json:"OS-EXT-IPS:port_id"`
	MAC     string     `json:"OS-EXT-IPS-MAC:mac_addr"`
	Primary *bool      `json:"primary,omitempty"`
}

type serverInterface struct {
	PortID  string       `json:"port_id"`
	Primary bool         `json:"primary"`
	IPv4    []netip.Addr `json:"ip_addresses"`
	IPv6    []netip.Addr `json:"ipv6_addresses"`
	// NetworkID is called a subnet id here.
	NetworkID string `json:"subnet_id"`
}

type serverMetadata struct {
	VPCID string `json:"vpc_id"`
	// ChargingMode is 0 for pay-per-use and 2 for spot.
	ChargingMode string `json:"charging_mode"`
}

// serverView leaves out empty fields, because the entry for an unknown id has only an id and a fault.
type serverView struct {
	ID         string                     `json:"id"`
	Name       string                     `json:"name,omitempty"`
	Status     string                     `json:"status,omitempty"`
	TenantID   string                     `json:"tenant_id,omitempty"`
	Created    string                     `json:"created,omitempty"`
	Updated    string                     `json:"updated,omitempty"`
	Zone       string                     `json:"OS-EXT-AZ:availability_zone,omitempty"`
	Hostname   string                     `json:"OS-EXT-SRV-ATTR:hostname,omitempty"`
	Flavor     named                      `json:"flavor,omitzero"`
	Metadata   serverMetadata             `json:"metadata,omitzero"`
	Addresses  map[string][]serverAddress `json:"addresses,omitzero"`
	Groups     []named                    `json:"security_groups,omitempty"`
	Interfaces []serverInterface          `json:"network_interfaces,omitempty"`
	Fault      *serverFault               `json:"fault,omitempty"`
}

type serverFault struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func shuffled[T any](c *Cloud, items []T) []T {
	rand.New(c.random).Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func (c *Cloud) serverView(s Server) serverView {
	view := serverView{
		ID: s.ID, Name: s.Name, Status: s.Status, TenantID: c.opts.ProjectID, Zone: s.Zone, Hostname: strings.ToLower(s.Name),
		Created: s.Created.Format(timeZoned), Updated: s.Updated.Format(timeZoned),
		Flavor: named{s.Flavor, s.Flavor}, Metadata: serverMetadata{s.VPCID, "0"}, Addresses: map[string][]serverAddress{},
	}
	if s.Spot {
		view.Metadata.ChargingMode = "2"
	}
	for _, port := range shuffled(c, c.portsOf(s.ID)) {
		vpc := c.db.subnets.at(port.NetworkID).VPCID
		view.Addresses[vpc] = shuffled(c, append(view.Addresses[vpc], c.serverAddresses(port)...))
		if !c.traits.minimalServerView {
			addresses := port.addresses()
			view.Interfaces = append(view.Interfaces, serverInterface{port.ID, port.Primary, addresses[:1], addresses[1:], port.NetworkID})
		}
		for _, id := range port.SecurityGroupIDs {
			if group := (named{id, c.db.groups.at(id).Name}); !slices.Contains(view.Groups, group) {
				view.Groups = append(view.Groups, group)
			}
		}
	}
	return view
}

func (c *Cloud) serverAddresses(port Port) []serverAddress {
	entry := func(kind string, addr netip.Addr) serverAddress {
		address := serverAddress{Version: "4", Addr: addr, Type: kind, PortID: port.ID, MAC: port.MAC}
		if addr.Is6() {
			address.Version = "6"
		}
		if !c.traits.minimalServerView {
			address.Primary = &port.Primary
		}
		return address
	}
	entries := mapped(port.addresses(), func(addr netip.Addr) serverAddress { return entry("fixed", addr) })
	if eip, ok := c.eipOn(port.ID); ok {
		entries = append(entries, entry("floating", eip.Address))
	}
	return entries
}

func (c *Cloud) showServer(r *request) (reply, error) {
	if c.hides(r, r.id()) {
		return nil, notFound("Ecs.0114", "Instance", r.id())
	}
	server, err := c.needServer(r.id())
	return reply{"server": c.serverView(server)}, err
}

func (c *Cloud) listServers(r *request) (reply, error) {
	query, err := r.filters("limit", "offset", "marker", "name", "ip", "ip_eq", "status", "flavor", "server_id", "enterprise_project_id")
	if err != nil {
		return nil, err
	}
	if query.Has("server_id") {
		views := mapped(strings.Split(query.Get("server_id"), ","), c.serverOrFault)
		return reply{"servers": views, "count": len(views)}, inRange("server_id", len(views), 1, 100)
	}
	limit, limitErr := number(query, "limit", 25, 1, 1000)
	page, pageErr := number(query, "offset", 1, 0, math.MaxInt32)
	match, matchErr := c.serverFilter(query)
	if err := cmp.Or(limitErr, pageErr, matchErr); err != nil {
		return nil, err
	}
	servers := c.db.servers.where(func(s *Server) bool { return match(s) && c.shows(r, s) && !c.hides(r, s.ID) })
	slices.Reverse(servers)
	limit = c.pageSize(limit)
	start := min((max(page, 1)-1)*limit, len(servers))
	if query.Has("marker") {
		if start = slices.Index(idsOf(servers), query.Get("marker")) + 1; start == 0 {
			return nil, invalid("Marker %s could not be found.", query.Get("marker"))
		}
	}
	return reply{"servers": mapped(servers[start:min(start+limit, len(servers))], c.serverView), "count": len(servers)}, nil
}

func (c *Cloud) serverOrFault(id string) serverView {
	if server, ok := c.db.servers.get(id); ok {
		return c.serverView(server)
	}
	return serverView{ID: id, Fault: &serverFault{http.StatusNotFound, "Instance " + id + " could not be found."}}
}

func (c *Cloud) serverFilter(query url.Values) (func(*Server) bool, error) {
	pattern := query.Get("name")
	if c.traits.minimalServerView {
		// In OTC's reference, the dot is the only special character in the name filter.
		pattern = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\.`, ".")
	}
	name, err := regexp.Compile(pattern)
	if err != nil {
		return nil, invalid("Query parameter name is not a valid expression.")
	}
	hasAddress := func(s *Server, filter string, match func(have, want string) bool) bool {
		return !query.Has(filter) || slices.ContainsFunc(c.portsOf(s.ID), func(p Port) bool {
			return match(p.Address.String(), query.Get(filter))
		})
	}
	return func(s *Server) bool {
		return name.MatchString(s.Name) &&
			(query.Get("status") == s.Status || !query.Has("status") && (s.Status != statusDeleted || s.listedAsDeleted)) &&
			(query.Get("flavor") == s.Flavor || !query.Has("flavor")) &&
			hasAddress(s, "ip", strings.Contains) && hasAddress(s, "ip_eq", strings.EqualFold)
	}, nil
}

type attachmentView struct {
	PortID    string    `json:"port_id"`
	NetworkID string    `json:"net_id"`
	State     string    `json:"port_state"`
	MAC       string    `json:"mac_addr"`
	FixedIPs  []fixedIP `json:"fixed_ips"`
}

func (c *Cloud) listInterfaces(r *request) (reply, error) {
	_, err := c.needLiveServer(r.id())
	return reply{"interfaceAttachments": mapped(shuffled(c, c.portsOf(r.id())), func(p Port) attachmentView {
		return attachmentView{p.ID, p.NetworkID, statusActive, p.MAC, shuffled(c, c.fixedIPs(p))}
	})}, err
}

// serverAction adds a security group to all NICs of a server, or takes it off. The group goes by name or id.
func (c *Cloud) serverAction(r *request) (reply, error) {
	var body struct {
		Add    named `json:"addSecurityGroup"`
		Remove named `json:"removeSecurityGroup"`
	}
	sent, err := decode(r.body, &body)
	_, missing := c.needLiveServer(r.id())
	if err = cmp.Or(missing, err, check(len(sent) == 1, "Exactly one action is required.")); err != nil {
		return nil, err
	}
	name, edit := body.Add.Name, withGroups
	if sent.has("removeSecurityGroup") {
		name, edit = body.Remove.Name, withoutGroups
	}
	group, ok := c.db.groups.find(func(g *SecurityGroup) bool { return g.ID == name || g.Name == name })
	if !ok {
		return nil, notFound("VPC.0603", "Security group", name)
	}
	ports := c.portsOf(r.id())
	for i := range ports {
		if ports[i].SecurityGroupIDs = edit(ports[i].SecurityGroupIDs, one(group.ID)); len(ports[i].SecurityGroupIDs) == 0 {
			return nil, invalid("Port %s must keep at least one security group.", ports[i].ID)
		}
	}
	for _, port := range ports {
		c.db.ports.put(port)
	}
	return nil, nil
}
