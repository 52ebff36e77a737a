# Any replica: for whole sequences, state that clients hold, and sequences on one gRPC stream.
apiVersion: v1
kind: Service
metadata:
  name: lstmrt
spec:
  selector: {app: lstmrt}
  ports:
    - {name: http, port: 8000, targetPort: http}
    - {name: grpc, port: 8001, targetPort: grpc}
---
# Each replica's own address: for clients that keep a sequence on one, or balance gRPC calls themselves.
apiVersion: v1
kind: Service
metadata:
  name: lstmrt-replicas
spec:
  clusterIP: None
  selector: {app: lstmrt}
  ports:
    - {name: http, port: 8000, targetPort: http}
    - {name: grpc, port: 8001, targetPort: grpc}
