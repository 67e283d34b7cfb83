# The typo freezes the settings and the new port. Access still narrows, and the members still follow the changed node port.
metadata:
  annotations:
    kubernetes.io/elb.lb-algoritm: SOURCE_IP
spec:
  loadBalancerSourceRanges: [192.0.2.0/24]
  ports:
    - {name: http, protocol: TCP, port: 80, nodePort: 31080}
    - {name: admin, protocol: TCP, port: 8080, nodePort: 31081}
