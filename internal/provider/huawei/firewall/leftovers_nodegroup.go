package firewall

import (
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// NodeGroupScanner finds the interfaces that have the cloud-config's [Vpc] security-group-id.
// The cloud does not record who attached it, so it offers to remove nothing.
type NodeGroupScanner struct {
	Client  *api.Client
	GroupID string
}

// Scan implements [cloud.Scanner]. It passes over the attachments that the survey already has from the cluster's record.
func (g NodeGroupScanner) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	if g.GroupID == "" || s.Cluster == "" {
		return nil
	}
	ports, err := g.Client.SecuredPorts().In(ctx, g.GroupID)
	if err != nil {
		s.NoteFailure("interfaces in security group "+g.GroupID, err)
		return nil
	}
	recorded := map[string]bool{}
	for _, l := range s.Leftovers {
		recorded[l.ID] = true
	}
	for _, port := range ports {
		s.Links = append(s.Links, cloud.Link{Role: "is in the cloud-config's [Vpc] security-group-id", NIC: port.ID, Guess: true})
		id := port.ID + "/" + g.GroupID
		if recorded[id] || s.NodeOf != nil && s.NodeOf[port.DeviceID] == "" {
			continue
		}
		s.Leftovers = append(s.Leftovers, cloud.Leftover{
			Kind: "group attachment", ID: id, Server: port.DeviceID, Feature: cloud.FeatureGroups, Configured: true,
			KeepReason: "nothing records that Hawser attached it; if nothing needs it, take the group off the interface in the console",
		})
	}
	return nil
}
