# Pods as members, and rollouts that drop no request. The load balancer must be able to reach pod addresses.
apiVersion: v1
kind: Service
metadata:
  name: rollout
  annotations:
    kubernetes.io/elb.eip-auto-create-option: '{"ip_type": "5_bgp", "bandwidth_size": 5, "share_type": "PER"}'
    kubernetes.io/elb.enable-cross-vpc: "true" # not needed if pod addresses are in a subnet of the VPC
spec:
  type: LoadBalancer
  allocateLoadBalancerNodePorts: false
  selector:
    app: rollout
  ports:
    - name: http
      port: 80
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollout
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app: rollout
  template:
    metadata:
      labels:
        app: rollout
    spec:
      readinessGates:
        - conditionType: target-health.elb.k8s.cce/rollout
      terminationGracePeriodSeconds: 45
      containers:
        - name: server
          image: nginx:stable
          ports:
            - containerPort: 80
          lifecycle:
            preStop:
              sleep:
                seconds: 15
