package firewall

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

var anyClusterMark = regexp.MustCompile(fmt.Sprintf(clusterMarkFormat, `(\S+)`))

// Scan adds the cluster's own group, and the interfaces in it and in the groups of its Services.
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
		// A Service's group goes with the Service's other resources.
		if owner.UID == "" {
			s.Leftovers = append(s.Leftovers, f.strayAttachments(s, group, ports)...)
			s.Leftovers = append(s.Leftovers, f.leftoverGroup(s.Cluster, group, ports))
		}
	}
	return nil
}

// ownerOfGroup gives only the cluster for a cluster's group.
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

// strayAttachments returns those of the cluster's group on servers that are no Node of a cluster that answers.
func (f *Firewall) strayAttachments(s *cloud.OrphanScan, group api.SecurityGroup, ports []api.SecuredPort) (strays []cloud.Leftover) {
	for _, port := range ports {
		if s.NodeOf == nil || port.DeviceID == "" || s.NodeOf[port.DeviceID] != "" {
			continue
		}
		l := cloud.Leftover{
			Kind: "group attachment", ID: port.ID + "/" + group.ID, Server: port.DeviceID, Feature: cloud.FeatureGroups, OnNonNode: true,
			Detail: group.Name + ", on server " + port.DeviceID,
		}
		if len(port.GroupIDs) == 1 {
			l.KeepReason = "it is the interface's only group; give that another group in the console"
		} else {
			l.Remove = func(ctx context.Context) error { return f.attachments.set(ctx, group.ID, []string{port.ID}, false) }
		}
		strays = append(strays, l)
	}
	return strays
}

// whyGroupStays is empty if nothing of a person's depends on the cluster's group.
func whyGroupStays(cluster string, group api.SecurityGroup, ports []api.SecuredPort) string {
	rules := readRules(group, cluster)
	// Stock rules go before the group is first used, so one that looks like them later is a person's.
	untouched := len(ports) == 0 && !slices.ContainsFunc(rules, func(r rule) bool { return !r.stockShaped() })
	if !untouched && slices.ContainsFunc(rules, func(r rule) bool { return !r.marked() }) {
		return "it holds rules that Hawser did not make; delete those, or the group, in the console"
	}
	for _, port := range ports {
		if len(port.GroupIDs) == 1 {
			return "it is the only group of interface " + port.ID + "; give that another group in the console"
		}
	}
	return ""
}

// removeGroup reads the group again, since it goes with all its rules.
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
	// A shared rule names none of the Services that rely on it.
	served, _ := f.listeners.Served(cluster)
	hasListeners := slices.ContainsFunc(served, func(uid string) bool { return f.listeners.StillServes(ctx, uid) })
	if hasListeners || slices.ContainsFunc(readRules(group, cluster), func(r rule) bool { return r.holder != "" }) {
		return cloud.StillNeeded("a Service's listeners or rules are left, and it goes with the last of them")
	}
	var nics []string
	for _, port := range ports {
		nics = append(nics, port.ID)
	}
	err = f.attachments.set(ctx, id, nics, false)
	if err != nil {
		return err
	}
	return f.client.DeleteSecurityGroup(ctx, id)
}
