# Recorded by the test that runs Oracle's controller, with -update. Do not edit.
service:
  metadata:
    annotations:
      oci.oraclecloud.com/oci-backend-network-security-group: ${nodeGroup.id}
      oci.oraclecloud.com/security-rule-management-mode: NSG
      service.beta.kubernetes.io/oci-load-balancer-shape: flexible
      service.beta.kubernetes.io/oci-load-balancer-shape-flex-max: "100"
      service.beta.kubernetes.io/oci-load-balancer-shape-flex-min: "10"
    finalizers:
    - service.kubernetes.io/load-balancer-cleanup
    name: web
    namespace: app-nsg
  spec:
    allocateLoadBalancerNodePorts: true
    externalTrafficPolicy: Cluster
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: tcp
      nodePort: 30009
      port: 8001
      protocol: TCP
      targetPort: 8080
    selector:
      app: web
    sessionAffinity: None
    type: LoadBalancer
  status:
    loadBalancer:
      ingress:
      - ip: ${balancer.public}
        ipMode: VIP
writes:
- body:
    compartmentId: ${compartment.id}
    displayName: app-nsg/web/${uid}/nsg
    freeformTags:
      CreatedBy: CCM
      ServiceUid: ${uid}
    vcnId: ${vcn.id}
  call: iaas POST /20160918/networkSecurityGroups
- body:
    freeformTags:
      ManagedBy: CCM
  call: iaas PUT /20160918/networkSecurityGroups/${nodeGroup.id}
- body:
    securityRules:
    - description: service-uid-${uid}
      direction: INGRESS
      isStateless: false
      protocol: "6"
      source: 0.0.0.0/0
      sourceType: CIDR_BLOCK
      tcpOptions:
        destinationPortRange:
          max: 8001
          min: 8001
    - description: service-uid-${uid}
      destination: ${nodeGroup.id}
      destinationType: NETWORK_SECURITY_GROUP
      direction: EGRESS
      isStateless: false
      protocol: "6"
      tcpOptions:
        destinationPortRange:
          max: 30009
          min: 30009
    - description: service-uid-${uid}
      destination: ${nodeGroup.id}
      destinationType: NETWORK_SECURITY_GROUP
      direction: EGRESS
      isStateless: false
      protocol: "6"
      tcpOptions:
        destinationPortRange:
          max: 10256
          min: 10256
  call: iaas POST /20160918/networkSecurityGroups/${frontGroup.id}/actions/addSecurityRules
- body:
    securityRules:
    - description: service-uid-${uid}
      direction: INGRESS
      isStateless: false
      protocol: "6"
      source: ${frontGroup.id}
      sourceType: NETWORK_SECURITY_GROUP
      tcpOptions:
        destinationPortRange:
          max: 30009
          min: 30009
    - description: service-uid-${uid}
      direction: INGRESS
      isStateless: false
      protocol: "6"
      source: ${frontGroup.id}
      sourceType: NETWORK_SECURITY_GROUP
      tcpOptions:
        destinationPortRange:
          max: 10256
          min: 10256
  call: iaas POST /20160918/networkSecurityGroups/${nodeGroup.id}/actions/addSecurityRules
- body:
    backendSets:
      TCP-8001:
        backends:
        - ipAddress: ${node-1.address}
          port: 30009
          weight: 1
        - ipAddress: ${node-2.address}
          port: 30009
          weight: 1
        - ipAddress: ${node-3.address}
          port: 30009
          weight: 1
        healthChecker:
          intervalInMillis: 10000
          isForcePlainText: false
          port: 10256
          protocol: HTTP
          retries: 3
          returnCode: 200
          timeoutInMillis: 3000
          urlPath: /healthz
        policy: ROUND_ROBIN
    certificates: {}
    compartmentId: ${compartment.id}
    displayName: ${uid}
    ipMode: IPV4
    isPrivate: false
    listeners:
      TCP-8001:
        defaultBackendSetName: TCP-8001
        port: 8001
        protocol: TCP
    networkSecurityGroupIds:
    - ${frontGroup.id}
    reservedIps: []
    shapeDetails:
      maximumBandwidthInMbps: 100
      minimumBandwidthInMbps: 10
    shapeName: flexible
    subnetIds:
    - ${subnet.id}
  call: lb POST /20170115/loadBalancers
