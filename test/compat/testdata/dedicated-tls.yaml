# Recorded by the tests that run the incumbent, with -update. Do not edit.
# ${listener2.id} is the id in the reply to the second write that returned a listener.
service:
  metadata:
    annotations:
      kubernetes.io/elb.availability-zones: ${zone}
      kubernetes.io/elb.class: dedicated
      kubernetes.io/elb.default-tls-container-ref: ${certificate.id}
      kubernetes.io/elb.eip-auto-create-option: '{"ip_type":"5_bgp","bandwidth_size":5,"share_type":"PER","charge_mode":"traffic"}'
      kubernetes.io/elb.health-check-flag: "off"
      kubernetes.io/elb.lb-algorithm: ROUND_ROBIN
    finalizers:
    - service.kubernetes.io/load-balancer-cleanup
    name: web
    namespace: app-dedicated-tls
  spec:
    allocateLoadBalancerNodePorts: true
    externalTrafficPolicy: Cluster
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: tcp-80
      nodePort: 30040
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
      - ip: ${loadbalancer1.eips.0.eip_address}
        ipMode: VIP
writes:
- body:
    loadbalancer:
      availability_zone_list:
      - ${zone}
      description: Created by the ELB service(app-dedicated-tls/web) of the k8s cluster(kubernetes).
      name: k8s_service_kubernetes_app-dedicated-tls_web
      provider: vlb
      publicip:
        bandwidth:
          charge_mode: traffic
          name: app-dedicated-tls_web
          share_type: PER
          size: 5
        network_type: 5_bgp
      vip_subnet_cidr_id: ${subnet}
  call: elb POST /v3/${project}/elb/loadbalancers
- body:
    listener:
      default_tls_container_ref: ${certificate.id}
      insert_headers:
        X-Forwarded-Host: false
      loadbalancer_id: ${loadbalancer1.id}
      name: web_TCP_80
      protocol: TERMINATED_HTTPS
      protocol_port: 80
  call: elb POST /v3/${project}/elb/listeners
- body:
    pool:
      lb_algorithm: ROUND_ROBIN
      listener_id: ${listener1.id}
      name: pl_web_TCP_80
      protocol: HTTPS
  call: elb POST /v3/${project}/elb/pools
- body:
    member:
      address: ${node-1.address}
      name: member_pl_web_TCP_80_node-1
      protocol_port: 30040
      subnet_cidr_id: ${subnet}
  call: elb POST /v3/${project}/elb/pools/${pool1.id}/members
- body:
    member:
      address: ${node-2.address}
      name: member_pl_web_TCP_80_node-2
      protocol_port: 30040
      subnet_cidr_id: ${subnet}
  call: elb POST /v3/${project}/elb/pools/${pool1.id}/members
