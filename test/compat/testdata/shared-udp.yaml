# Recorded by the tests that run the incumbent, with -update. Do not edit.
# ${listener2.id} is the id in the reply to the second write that returned a listener.
service:
  metadata:
    annotations:
      kubernetes.io/elb.class: shared
      kubernetes.io/elb.eip-auto-create-option: '{"ip_type":"5_bgp","bandwidth_size":5,"share_type":"PER","charge_mode":"traffic"}'
      kubernetes.io/elb.lb-algorithm: ROUND_ROBIN
    finalizers:
    - service.kubernetes.io/load-balancer-cleanup
    name: web
    namespace: app-shared-udp
  spec:
    allocateLoadBalancerNodePorts: true
    externalTrafficPolicy: Cluster
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: udp-80
      nodePort: 30090
      port: 80
      protocol: UDP
      targetPort: 8080
    selector:
      app: web
    sessionAffinity: None
    type: LoadBalancer
  status:
    loadBalancer:
      ingress:
      - ip: ${publicip1.public_ip_address}
        ipMode: VIP
writes:
- body:
    loadbalancer:
      description: Created by the ELB service(app-shared-udp/web) of the k8s cluster(kubernetes).
      name: k8s_service_kubernetes_app-shared-udp_web
      provider: vlb
      vip_subnet_id: ${subnet}
  call: elb POST /v2/${project}/elb/loadbalancers
- body:
    listener:
      insert_headers:
        X-Forwarded-Host: false
      loadbalancer_id: ${loadbalancer1.id}
      name: web_UDP_80
      protocol: UDP
      protocol_port: 80
      transparent_client_ip_enable: false
  call: elb POST /v3/${project}/elb/listeners
- body:
    pool:
      lb_algorithm: ROUND_ROBIN
      listener_id: ${listener1.id}
      name: sg_web_UDP_80
      protocol: UDP
  call: elb POST /v2/${project}/elb/pools
- body:
    member:
      address: ${node-1.address}
      protocol_port: 30090
      subnet_id: ${subnet}
  call: elb POST /v2/${project}/elb/pools/${pool1.id}/members
- body:
    member:
      address: ${node-2.address}
      protocol_port: 30090
      subnet_id: ${subnet}
  call: elb POST /v2/${project}/elb/pools/${pool1.id}/members
- body:
    healthmonitor:
      delay: 5
      max_retries: 3
      pool_id: ${pool1.id}
      timeout: 3
      type: UDP_CONNECT
  call: elb POST /v2/${project}/elb/healthmonitors
- body:
    bandwidth:
      charge_mode: traffic
      name: app-shared-udp_web
      share_type: PER
      size: 5
    publicip:
      type: 5_bgp
  call: vpc POST /v1/${project}/publicips
- body:
    publicip:
      port_id: ${loadbalancer1.vip_port_id}
  call: vpc PUT /v1/${project}/publicips/${publicip1.id}
