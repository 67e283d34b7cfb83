# Recorded by the test that runs Oracle's controller, with -update. Do not edit.
rules:
  balancers:
    egressSecurityRules:
    - destination: 10.0.16.0/20
      destinationType: CIDR_BLOCK
      isStateless: false
      protocol: "6"
      tcpOptions:
        destinationPortRange:
          max: 30012
          min: 30012
    - destination: 10.0.16.0/20
      destinationType: CIDR_BLOCK
      isStateless: false
      protocol: "6"
      tcpOptions:
        destinationPortRange:
          max: 30112
          min: 30112
    ingressSecurityRules:
    - isStateless: false
      protocol: "6"
      source: 0.0.0.0/0
      sourceType: CIDR_BLOCK
      tcpOptions:
        destinationPortRange:
          max: 80
          min: 80
  nodes:
    ingressSecurityRules:
    - isStateless: false
      protocol: "6"
      source: 0.0.0.0/0
      sourceType: CIDR_BLOCK
      tcpOptions:
        destinationPortRange:
          max: 30012
          min: 30012
    - isStateless: false
      protocol: "6"
      source: 10.0.0.0/22
      sourceType: CIDR_BLOCK
      tcpOptions:
        destinationPortRange:
          max: 30012
          min: 30012
    - isStateless: false
      protocol: "6"
      source: 10.0.0.0/22
      sourceType: CIDR_BLOCK
      tcpOptions:
        destinationPortRange:
          max: 30112
          min: 30112
service:
  metadata:
    annotations:
      oci-network-load-balancer.oraclecloud.com/security-list-management-mode: All
      oci.oraclecloud.com/load-balancer-type: nlb
    finalizers:
    - service.kubernetes.io/load-balancer-cleanup
    name: web
    namespace: app-nlb-local
  spec:
    allocateLoadBalancerNodePorts: true
    externalTrafficPolicy: Local
    healthCheckNodePort: 30112
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: tcp
      nodePort: 30012
      port: 80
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
      - ip: ${balancer.private}
        ipMode: VIP
writes:
- body:
    backendSets:
      TCP-80:
        backends:
        - ipAddress: ${node-1.address}
          port: 30012
          targetId: ${node-1.id}
          weight: 1
        - ipAddress: ${node-2.address}
          port: 30012
          targetId: ${node-2.id}
          weight: 1
        - ipAddress: ${node-3.address}
          port: 30012
          targetId: ${node-3.id}
          weight: 1
        healthChecker:
          intervalInMillis: 10000
          port: 30112
          protocol: HTTP
          retries: 3
          returnCode: 200
          timeoutInMillis: 3000
          urlPath: /healthz
        ipVersion: IPV4
        isPreserveSource: true
        policy: FIVE_TUPLE
    compartmentId: ${compartment.id}
    displayName: app-nlb-local/web/${uid}
    isPrivate: false
    listeners:
      TCP-80:
        defaultBackendSetName: TCP-80
        ipVersion: IPV4
        name: TCP-80
        port: 80
        protocol: TCP
    networkSecurityGroupIds: []
    nlbIpVersion: IPV4
    reservedIps: []
    subnetId: ${subnet.id}
  call: nlb POST /20200501/networkLoadBalancers
