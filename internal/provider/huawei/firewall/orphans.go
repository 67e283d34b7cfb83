package firewall

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

var anyClusterMark = regexp.MustCompile(fmt.Sprintf(clusterMarkFormat, `(\S+)`))

// Scan adds the cluster's group, and the interfaces in any group of the cluster or its Services.
func (f *Firewall) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	groups, err := f.client.SecurityGroups(ctx)
	if err != nil {
		return err
	}
	for _, listed := range groups {
		owner := ownerOfGroup(listed.Description)
		if owner.Cluster == "" {
			continue
		}
		s.Owners = append(s.Owners, owner)
		if owner.Cluster != s.Cluster {
			continue
		}
		group, ports, err := f.readWithPorts(ctx, listed.ID)
		if cloud.Is(err, cloud.NotFound) {
			continue
		}
		if err != nil {
			s.NoteFailure("interfaces in security group "+listed.ID, err)
			continue
		}
		for _, port := range ports {
			s.Links = append(s.Links, cloud.Link{Role: "is in security group " + group.Name, NIC: port.ID, Exists: true})
		}
		// A Service's group is deleted with its other resources.
		if owner.UID == "" {
			s.Leftovers = append(s.Leftovers, f.strayAttachments(s, group, ports)...)
			s.Leftovers = append(s.Leftovers, f.leftoverGroup(s.Cluster, group, ports))
		}
	}
	return nil
}

// ownerOfGroup sets only Cluster for the cluster's group.
func ownerOfGroup(description string) cloud.Owner {
	owner, _ := cloud.ParseMark(description)
	match := anyClusterMark.FindStringSubmatch(description)
	if match != nil && hasClusterMark(description, match[1]) {
		owner = cloud.Owner{Cluster: match[1]}
	}
	if hasLaterMark(description, owner.Cluster) {
		return cloud.Owner{}
	}
	return owner
}

func (f *Firewall) readWithPorts(ctx context.Context, id string) (api.SecurityGroup, []api.SecuredPort, error) {
	group, err := f.client.SecurityGroup(ctx, id)
	if err != nil {
		return group, nil, err
	}
	ports, err := f.client.SecuredPorts().In(ctx, id)
	return group, ports, err
}

func (f *Firewall) leftoverGroup(cluster string, group api.SecurityGroup, ports []api.SecuredPort) cloud.Leftover {
	l := cloud.Leftover{
		Kind: "security group", ID: group.ID, Feature: cloud.FeatureGroups, ForServices: true,
		Detail:     fmt.Sprintf("%s, with %d rules, on %d interfaces", group.Name, len(group.Rules), len(ports)),
		KeepReason: whyGroupStays(cluster, group, ports),
	}
	if l.KeepReason == "" {
		l.Remove = func(ctx context.Context) error {
			return cloud.Ignore(f.removeGroup(ctx, cluster, group.ID), cloud.NotFound)
		}
	}
	return l
}

// strayAttachments returns the attachments to servers that are not Nodes. It needs a reachable cluster to tell.
func (f *Firewall) strayAttachments(s *cloud.OrphanScan, group api.SecurityGroup, ports []api.SecuredPort) (strays []cloud.Leftover) {
	for _, port := range ports {
		if s.NodeOf == nil || port.DeviceID == "" || s.NodeOf[port.DeviceID] != "" {
			continue
		}
		l := cloud.Leftover{
			Kind: "group attachment", ID: port.ID + "/" + group.ID, Server: port.DeviceID, Feature: cloud.FeatureGroups, OnNonNode: true,
			Detail: group.Name + ", on server " + port.DeviceID,
		}
		if hasOneGroup(port) {
			l.KeepReason = "it is the interface's only group; give that another group in the console"
		} else {
			l.Remove = func(ctx context.Context) error { return f.attachments.set(ctx, group.ID, []string{port.ID}, false) }
		}
		strays = append(strays, l)
	}
	return strays
}

func whyGroupStays(cluster string, group api.SecurityGroup, ports []api.SecuredPort) string {
	rules := readRules(group, cluster)
	if !isUntouched(rules, ports) && slices.ContainsFunc(rules, rule.unmarked) {
		return "it holds rules that Hawser did not make; delete those, or the group, in the console"
	}
	if i := slices.IndexFunc(ports, hasOneGroup); i >= 0 {
		return "it is the only group of interface " + ports[i].ID + "; give that another group in the console"
	}
	return ""
}

// removeGroup checks the group again, since deleting it deletes all its rules.
func (f *Firewall) removeGroup(ctx context.Context, cluster, id string) error {
	group, ports, err := f.readWithPorts(ctx, id)
	if err != nil {
		return err
	}
	if ownerOfGroup(group.Description) != (cloud.Owner{Cluster: cluster}) {
		return cloud.StillNeeded("it no longer has this cluster's mark")
	}
	why := whyGroupStays(cluster, group, ports)
	if why != "" {
		return cloud.StillNeeded(why)
	}
	// A shared rule does not name the Services that rely on it.
	served, _ := f.listeners.Served(cluster)
	hasListeners := slices.ContainsFunc(served, func(uid string) bool { return f.listeners.StillServes(ctx, uid) })
	if hasListeners || slices.ContainsFunc(readRules(group, cluster), func(r rule) bool { return r.uid != "" }) {
		return cloud.StillNeeded("a Service's listeners or rules are left, and it goes with the last of them")
	}
	if err := f.attachments.set(ctx, id, portIDs(ports), false); err != nil {
		return err
	}
	return f.client.DeleteSecurityGroup(ctx, id)
}

// OwnedResources lists the groups and rules of the cluster's Services.
func (f *Firewall) OwnedResources(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.OwnedResource, err error) {
	g := f.group(cluster)
	c, _, err := g.listing.Get(ctx, notBefore)
	if err != nil {
		return nil, err
	}
	for _, uid := range slices.Sorted(maps.Keys(c.serviceGroups)) {
		for _, group := range c.serviceGroups[uid] {
			if owner, _ := cloud.ParseMark(group.Description); owner.Cluster == cluster {
				all = append(all, cloud.OwnedResource{Owner: owner, Kind: "security group", ID: group.ID})
			}
		}
	}
	have, _ := g.observe()
	for _, r := range have.rules {
		if owner, ok := cloud.ParseMark(r.Description); ok && r.uid != "" {
			all = append(all, cloud.OwnedResource{Owner: owner, Kind: "security group rule", ID: r.ID})
		}
	}
	return all, nil
}

// NodeGroupScanner finds the interfaces that have the cloud-config's [Vpc] security-group-id.
// The cloud does not record who attached it, so it offers to remove nothing.
type NodeGroupScanner struct {
	Client  *api.Client
	GroupID string
}

// Scan implements [cloud.Scanner]. It skips the attachments that the scan already has from the cluster's record.
func (g NodeGroupScanner) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	if g.GroupID == "" || s.Cluster == "" {
		return nil
	}
	ports, err := g.Client.SecuredPorts().In(ctx, g.GroupID)
	if err != nil {
		s.NoteFailure("interfaces in security group "+g.GroupID, err)
		return nil
	}
	recorded := sets.New[string]()
	for _, l := range s.Leftovers {
		recorded.Insert(l.ID)
	}
	for _, port := range ports {
		s.Links = append(s.Links, cloud.Link{Role: "is in the cloud-config's [Vpc] security-group-id", NIC: port.ID, Guess: true})
		id := port.ID + "/" + g.GroupID
		if recorded.Has(id) || s.NodeOf != nil && s.NodeOf[port.DeviceID] == "" {
			continue
		}
		s.Leftovers = append(s.Leftovers, cloud.Leftover{
			Kind: "group attachment", ID: id, Server: port.DeviceID, Feature: cloud.FeatureGroups, Configured: true,
			KeepReason: "nothing records that Hawser attached it; if nothing needs it, take the group off the interface in the console",
		})
	}
	return nil
}
