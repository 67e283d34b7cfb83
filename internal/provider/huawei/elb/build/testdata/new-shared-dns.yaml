metadata:
  annotations:
    kubernetes.io/elb.class: shared
spec:
  ports:
    - {name: tcp, protocol: TCP, port: 53, nodePort: 30053}
    - {name: udp, protocol: UDP, port: 53, nodePort: 30053}
