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
          max: 30002
          min: 30002
    - destination: 10.0.16.0/20
      destinationType: CIDR_BLOCK
      isStateless: false
      protocol: "6"
      tcpOptions:
        destinationPortRange:
          max: 10256
          min: 10256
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
      source: 10.0.0.0/22
      sourceType: CIDR_BLOCK
      tcpOptions:
        destinationPortRange:
          max: 30002
          min: 30002
    - isStateless: false
      protocol: "6"
      source: 10.0.0.0/22
      sourceType: CIDR_BLOCK
      tcpOptions:
        destinationPortRange:
          max: 10256
          min: 10256
service:
  metadata:
    annotations:
      service.beta.kubernetes.io/oci-load-balancer-shape: flexible
      service.beta.kubernetes.io/oci-load-balancer-shape-flex-max: "100"
      service.beta.kubernetes.io/oci-load-balancer-shape-flex-min: "10"
    finalizers:
    - service.kubernetes.io/load-balancer-cleanup
    name: web
    namespace: app-flexible
  spec:
    allocateLoadBalancerNodePorts: true
    externalTrafficPolicy: Cluster
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: tcp
      nodePort: 30002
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
writes:
- body:
    backendSets:
      TCP-80:
        backends:
        - ipAddress: ${node-1.address}
          port: 30002
          weight: 1
        - ipAddress: ${node-2.address}
          port: 30002
          weight: 1
        - ipAddress: ${node-3.address}
          port: 30002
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
      TCP-80:
        defaultBackendSetName: TCP-80
        port: 80
        protocol: TCP
    networkSecurityGroupIds: []
    reservedIps: []
    shapeDetails:
      maximumBandwidthInMbps: 100
      minimumBandwidthInMbps: 10
    shapeName: flexible
    subnetIds:
    - ${subnet.id}
  call: lb POST /20170115/loadBalancers
