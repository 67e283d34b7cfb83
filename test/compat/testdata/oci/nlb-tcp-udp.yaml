# Recorded by the test that runs Oracle's controller, with -update. Do not edit.
service:
  metadata:
    annotations:
      oci-network-load-balancer.oraclecloud.com/oci-network-security-groups: ${openGroup.id}
      oci.oraclecloud.com/load-balancer-type: nlb
    finalizers:
    - service.kubernetes.io/load-balancer-cleanup
    name: web
    namespace: app-nlb-tcp-udp
  spec:
    allocateLoadBalancerNodePorts: true
    externalTrafficPolicy: Cluster
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: tcp
      nodePort: 30011
      port: 53
      protocol: TCP
      targetPort: 8080
    - name: udp
      nodePort: 30011
      port: 53
      protocol: UDP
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
      TCP_AND_UDP-53:
        backends:
        - ipAddress: ${node-1.address}
          port: 30011
          targetId: ${node-1.id}
          weight: 1
        - ipAddress: ${node-2.address}
          port: 30011
          targetId: ${node-2.id}
          weight: 1
        - ipAddress: ${node-3.address}
          port: 30011
          targetId: ${node-3.id}
          weight: 1
        healthChecker:
          intervalInMillis: 10000
          port: 10256
          protocol: HTTP
          retries: 3
          returnCode: 200
          timeoutInMillis: 3000
          urlPath: /healthz
        ipVersion: IPV4
        isPreserveSource: false
        policy: FIVE_TUPLE
    compartmentId: ${compartment.id}
    displayName: app-nlb-tcp-udp/web/${uid}
    isPrivate: false
    listeners:
      TCP_AND_UDP-53:
        defaultBackendSetName: TCP_AND_UDP-53
        ipVersion: IPV4
        name: TCP_AND_UDP-53
        port: 53
        protocol: TCP_AND_UDP
    networkSecurityGroupIds:
    - ${openGroup.id}
    nlbIpVersion: IPV4
    reservedIps: []
    subnetId: ${subnet.id}
  call: nlb POST /20200501/networkLoadBalancers
