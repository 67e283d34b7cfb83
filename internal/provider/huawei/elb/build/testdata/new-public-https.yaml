metadata:
  annotations:
    kubernetes.io/elb.class: dedicated
    kubernetes.io/elb.eip-auto-create-option: '{"ip_type": "5_bgp", "bandwidth_size": 5, "share_type": "PER"}'
    hawser.io/tls-secret: web-tls
spec:
  loadBalancerSourceRanges: [192.0.2.0/24]
  ports:
    - {protocol: TCP, port: 443, nodePort: 30443}
