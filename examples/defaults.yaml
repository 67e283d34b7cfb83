# Cluster-wide defaults, and a Service that takes them. Edits to the ConfigMap apply without a restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: loadbalancer-config
  namespace: kube-system
data:
  loadBalancerOption: |
    {
      "lb-algorithm": "LEAST_CONNECTIONS",
      "health-check-option": {"delay": 3, "max_retries": 2}
    }
---
apiVersion: v1
kind: Service
metadata:
  name: defaults
spec:
  type: LoadBalancer
  selector:
    app: defaults
  ports:
    - name: http
      port: 80
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: defaults
spec:
  replicas: 2
  selector:
    matchLabels:
      app: defaults
  template:
    metadata:
      labels:
        app: defaults
    spec:
      containers:
        - name: server
          image: nginx:stable
          ports:
            - containerPort: 80
