# A network load balancer for TCP and UDP whose pods see the client's address, open to one range of clients.
apiVersion: v1
kind: Service
metadata:
  name: network
  annotations:
    oci.oraclecloud.com/load-balancer-type: nlb
    oci.oraclecloud.com/security-rule-management-mode: SL-All
    oci-network-load-balancer.oraclecloud.com/external-ip-only: "true"
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  loadBalancerSourceRanges: [203.0.113.0/24]
  selector:
    app: network
  ports:
    - name: tcp
      port: 5000
      targetPort: 80
    - name: udp
      protocol: UDP
      port: 5001
      targetPort: 80
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: network
spec:
  replicas: 2
  selector:
    matchLabels:
      app: network
  template:
    metadata:
      labels:
        app: network
    spec:
      containers:
        - name: server
          image: nginx:stable
          ports:
            - containerPort: 80
            - containerPort: 80
              protocol: UDP
