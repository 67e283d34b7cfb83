# Without annotations: a dedicated load balancer with a private address, in the nodes' subnet and zones.
apiVersion: v1
kind: Service
metadata:
  name: private
spec:
  type: LoadBalancer
  selector:
    app: private
  ports:
    - name: http
      port: 80
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: private
spec:
  replicas: 2
  selector:
    matchLabels:
      app: private
  template:
    metadata:
      labels:
        app: private
    spec:
      containers:
        - name: server
          image: nginx:stable
          ports:
            - containerPort: 80
