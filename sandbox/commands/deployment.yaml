apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 3
  selector:
    matchLabels:
      app: hello
  template:
    metadata:
      labels:
        app: hello
    spec:
      containers:
        - name: hello
          # The sandbox pulls no image: every pod answers with its own name.
          image: example.com/hello
          ports:
            - containerPort: 8080
