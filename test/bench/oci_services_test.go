package bench

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/oci"
)

// spreadInstances is a VCN with room for the rules of 200 Services. Probing all their backends would take the cores from the contender.
var spreadInstances = setting{cloud: oracle{nodeIP: true, spread: true}, nodes: 10, tune: func(o *sandbox.Options) {
	o.OCI.CarriesTraffic, o.OCI.OmitBodies = func(string) bool { return false }, true
}}

func manyServicesOnOCI(n size) series {
	services := n.of(200)
	return series{spreadInstances, []work{
		{"services", fmt.Sprintf("%d Services on 10 nodes, in four subnets", services), newServices(services), wholeCreationFloor},
	}, n == tenth}
}

// spreadBalancers adds four subnets for load balancers, and lets them reach the nodes' ports.
//
// A security list holds 200 rules in each direction, and Oracle does not raise that limit. A Service with two ports needs three
// egress rules in its subnet's list, and three ingress rules in the nodes'. So 200 Services need four lists, and wide rules for the nodes.
// Oracle's controller writes its rules for the nodes even so, and cannot serve more than 100 of them.
func (o *oracle) spreadBalancers(cloud *oci.Cloud) error {
	// These run from kube-proxy's health check to the last node port.
	nodePorts := &oci.PortOptions{Destination: &oci.PortRange{Min: 10256, Max: 32767}}
	wide := oci.SecurityListSpec{Name: "node-ports"}
	o.fronts = nil
	for i := range 4 {
		cidr := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, byte(64 + i), 0}), 24)
		// Oracle's controller panics if the simulated subnet has no IPv6 prefix.
		ipv6 := netip.MustParsePrefix(fmt.Sprintf("2001:db8:64:%d::/64", i))
		front, err := cloud.AddSubnet(oci.SubnetSpec{Name: fmt.Sprint("balancers-", i+1), CIDR: cidr, IPv6CIDR: ipv6})
		if err != nil {
			return err
		}
		o.fronts = append(o.fronts, front)
		wide.Ingress = append(wide.Ingress, oci.SecurityRule{Protocol: "6", Source: cidr.String(), TCP: nodePorts})
	}
	list, err := cloud.AddSecurityList(wide)
	if err != nil {
		return err
	}
	o.subnet.SecurityListIDs = []string{list.ID}
	return cloud.SetSecurityLists(o.subnet.ID, list.ID)
}

// frontOf shares the Services evenly among the subnets, by the number in their names.
func (o oracle) frontOf(service *corev1.Service) oci.Subnet {
	// A name without a number gets the first.
	number, _ := strconv.Atoi(service.Name[strings.LastIndex(service.Name, "-")+1:])
	return o.fronts[number%len(o.fronts)]
}
