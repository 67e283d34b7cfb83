# The listener has to be replaced. It goes only once its successor has a flavor and a certificate.
metadata:
  annotations:
    hawser.io/tls-secret: web-tls
spec:
  ports:
    - {protocol: TCP, port: 80, nodePort: 30080}
