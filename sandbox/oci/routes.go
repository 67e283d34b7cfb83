package oci

import "slices"

const (
	getPublicIPByAddress = "GetPublicIpByIpAddress"
	federateCertificate  = "FederateX509"
	exchangeToken        = "ExchangeToken"
)

var routes = slices.Concat(coreRoutes(), groupRoutes(), identityRoutes(), certificateRoutes(), lbRoutes(), nlbRoutes())

func coreRoutes() []*route {
	a := api{service: serviceCore, dialect: plainDialect}
	a.add("GetInstance", "GET /instances/*", (*Cloud).getInstance)
	a.add("ListInstances", "GET /instances", (*Cloud).listInstances)
	a.add("ListVnicAttachments", "GET /vnicAttachments", (*Cloud).listAttachments)
	a.add("GetVnic", "GET /vnics/*", (*Cloud).getVNIC)
	a.add("GetVcn", "GET /vcns/*", (*Cloud).getVCN)
	a.add("GetSubnet", "GET /subnets/*", (*Cloud).getSubnet)
	a.add("ListSubnets", "GET /subnets", (*Cloud).listSubnets)
	a.add("ListPrivateIps", "GET /privateIps", (*Cloud).listPrivateIPs)
	a.add("ListIpv6s", "GET /ipv6", (*Cloud).listIPv6s)
	a.add("ListPublicIps", "GET /publicIps", (*Cloud).listPublicIPs)
	a.add("GetPublicIp", "GET /publicIps/*", (*Cloud).getPublicIP)
	a.add(getPublicIPByAddress, "POST /publicIps/actions/getByIpAddress", (*Cloud).getPublicIPByAddress)
	a.add("ListSecurityLists", "GET /securityLists", (*Cloud).listSecurityLists)
	a.add("GetSecurityList", "GET /securityLists/*", (*Cloud).getSecurityList)
	a.add("UpdateSecurityList", "PUT /securityLists/*", (*Cloud).updateSecurityList)
	return a.routes
}

func groupRoutes() []*route {
	const all, one = " /networkSecurityGroups", " /networkSecurityGroups/*"
	a := api{service: serviceCore, dialect: groupDialect}
	a.add("ListNetworkSecurityGroups", "GET"+all, (*Cloud).listGroups)
	a.add("CreateNetworkSecurityGroup", "POST"+all, (*Cloud).createGroup)
	a.add("GetNetworkSecurityGroup", "GET"+one, (*Cloud).getGroup)
	a.add("UpdateNetworkSecurityGroup", "PUT"+one, (*Cloud).updateGroup)
	a.add("DeleteNetworkSecurityGroup", "DELETE"+one, (*Cloud).deleteGroup)
	a.add("ListNetworkSecurityGroupSecurityRules", "GET"+one+"/securityRules", (*Cloud).listGroupRules)
	a.add("AddNetworkSecurityGroupSecurityRules", "POST"+one+"/actions/addSecurityRules", (*Cloud).addGroupRules)
	a.add("UpdateNetworkSecurityGroupSecurityRules", "POST"+one+"/actions/updateSecurityRules", (*Cloud).updateGroupRules)
	a.add("RemoveNetworkSecurityGroupSecurityRules", "POST"+one+"/actions/removeSecurityRules", (*Cloud).removeGroupRules)
	return a.routes
}

func identityRoutes() []*route {
	identity, auth := api{service: serviceIdentity, dialect: plainDialect}, api{service: serviceAuth, dialect: plainDialect}
	identity.add("ListAvailabilityDomains", "GET /availabilityDomains", (*Cloud).listAvailabilityDomains)
	auth.add(federateCertificate, "POST /v1/x509", (*Cloud).federateCertificate)
	auth.add(exchangeToken, "POST /oauth2/v1/token", (*Cloud).exchangeToken)
	return append(identity.routes, auth.routes...)
}

func certificateRoutes() []*route {
	a := api{service: serviceCertificates, dialect: plainDialect}
	a.add("GetCertificate", "GET /certificates/*", (*Cloud).getManagedCertificate)
	return a.routes
}

// balancerRoutes are those that both kinds have.
func balancerRoutes(kind Kind, noun, all, healths string) *api {
	one := all + "/*"
	set := one + "/backendSets/*"
	a := &api{service: string(kind), dialect: dialect(kind)}
	a.add("List"+noun+"s", "GET"+all, (*Cloud).listBalancers)
	// This comes before the route whose wildcard would match "health" too.
	a.add("List"+noun+"Healths", "GET"+healths, (*Cloud).listBalancerHealths)
	a.add("Create"+noun, "POST"+all, (*Cloud).createBalancer)
	a.add("Get"+noun, "GET"+one, (*Cloud).getBalancer)
	a.add("Update"+noun, "PUT"+one, (*Cloud).updateBalancer)
	a.add("Delete"+noun, "DELETE"+one, (*Cloud).deleteBalancer)
	a.add("Get"+noun+"Health", "GET"+one+"/health", (*Cloud).getBalancerHealth)
	a.add("UpdateNetworkSecurityGroups", "PUT"+one+"/networkSecurityGroups", (*Cloud).updateBalancerGroups)
	a.add("GetBackendSetHealth", "GET"+set+"/health", (*Cloud).getSetHealth)
	a.add("GetHealthChecker", "GET"+set+"/healthChecker", (*Cloud).getHealthChecker)
	a.add("UpdateHealthChecker", "PUT"+set+"/healthChecker", (*Cloud).updateHealthChecker)
	a.add("ListBackends", "GET"+set+"/backends", (*Cloud).listBackends)
	a.add("CreateBackend", "POST"+set+"/backends", (*Cloud).createBackend)
	a.add("GetBackend", "GET"+set+"/backends/*", (*Cloud).getBackend)
	a.add("UpdateBackend", "PUT"+set+"/backends/*", (*Cloud).updateBackend)
	a.add("DeleteBackend", "DELETE"+set+"/backends/*", (*Cloud).deleteBackend)
	a.add("GetBackendHealth", "GET"+set+"/backends/*/health", (*Cloud).getBackendHealth)
	backendSets.publish(a, one+"/backendSets", "List", "Get", "Update")
	return a
}

func lbRoutes() []*route {
	const one = " /loadBalancers/*"
	a := balancerRoutes(LB, "LoadBalancer", " /loadBalancers", " /loadBalancerHealths")
	listeners.publish(a, one+"/listeners", "Update")
	certificates.publish(a, one+"/certificates", "List")
	ruleSets.publish(a, one+"/ruleSets", "List", "Get", "Update")
	hostnames.publish(a, one+"/hostnames", "List", "Get", "Update")
	a.add("UpdateLoadBalancerShape", "PUT"+one+"/updateShape", (*Cloud).updateShape)
	a.add("ListWorkRequests", "GET"+one+"/workRequests", (*Cloud).listWorkOfBalancer)
	a.add("GetWorkRequest", "GET /loadBalancerWorkRequests/*", (*Cloud).getWork)
	return a.routes
}

func nlbRoutes() []*route {
	a := balancerRoutes(NLB, "NetworkLoadBalancer", " /networkLoadBalancers", " /networkLoadBalancers/health")
	listeners.publish(a, " /networkLoadBalancers/*/listeners", "List", "Get", "Update")
	a.add("ListWorkRequests", "GET /workRequests", (*Cloud).listWorkOfCompartment)
	a.add("GetWorkRequest", "GET /workRequests/*", (*Cloud).getWork)
	a.add("ListWorkRequestErrors", "GET /workRequests/*/errors", (*Cloud).listWorkErrors)
	return a.routes
}
