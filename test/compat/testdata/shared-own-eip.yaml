# Recorded by the tests that run the incumbent, with -update. Do not edit.
# ${listener2.id} is the id in the reply to the second write that returned a listener.
service:
  metadata:
    annotations:
      kubernetes.io/elb.class: shared
      kubernetes.io/elb.eip-id: ${eip.id}
      kubernetes.io/elb.lb-algorithm: ROUND_ROBIN
    finalizers:
    - service.kubernetes.io/load-balancer-cleanup
    name: web
    namespace: app-shared-own-eip
  spec:
    allocateLoadBalancerNodePorts: true
    externalTrafficPolicy: Cluster
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: tcp-80
      nodePort: 30070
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
      - ip: ${eip.address}
        ipMode: VIP
writes:
- body:
    loadbalancer:
      description: Created by the ELB service(app-shared-own-eip/web) of the k8s cluster(kubernetes).
      name: k8s_service_kubernetes_app-shared-own-eip_web
      provider: vlb
      vip_subnet_id: ${subnet}
  call: elb POST /v2/${project}/elb/loadbalancers
- body:
    listener:
      insert_headers:
        X-Forwarded-Host: false
      loadbalancer_id: ${loadbalancer1.id}
      name: web_TCP_80
      protocol: TCP
      protocol_port: 80
      transparent_client_ip_enable: false
  call: elb POST /v3/${project}/elb/listeners
- body:
    pool:
      lb_algorithm: ROUND_ROBIN
      listener_id: ${listener1.id}
      name: sg_web_TCP_80
      protocol: TCP
  call: elb POST /v2/${project}/elb/pools
- body:
    member:
      address: ${node-1.address}
      protocol_port: 30070
      subnet_id: ${subnet}
  call: elb POST /v2/${project}/elb/pools/${pool1.id}/members
- body:
    member:
      address: ${node-2.address}
      protocol_port: 30070
      subnet_id: ${subnet}
  call: elb POST /v2/${project}/elb/pools/${pool1.id}/members
- body:
    healthmonitor:
      delay: 5
      max_retries: 3
      pool_id: ${pool1.id}
      timeout: 3
      type: TCP
  call: elb POST /v2/${project}/elb/healthmonitors
- body:
    publicip:
      port_id: ${loadbalancer1.vip_port_id}
  call: vpc PUT /v1/${project}/publicips/${eip.id}
