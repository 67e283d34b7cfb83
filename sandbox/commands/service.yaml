apiVersion: v1
kind: Service
metadata:
  name: hello
  annotations:
    kubernetes.io/elb.eip-auto-create-option: '{"ip_type":"5_bgp","bandwidth_size":5,"share_type":"PER"}'
spec:
  type: LoadBalancer
  selector:
    app: hello
  ports:
    - port: 80
      targetPort: 8080
