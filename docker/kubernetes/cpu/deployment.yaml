apiVersion: apps/v1
kind: Deployment
metadata:
  name: lstmrt
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: {app: lstmrt}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: lstmrt}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # the sleep below, and --drain-timeout
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: lstmrt
          image: lstmrt
          args:
            - serve
            - /models/model.lstm
            - --http=:8000
            - --grpc=:8001
            - --token-file=/secrets/token
            - --log-json
          env:
            - {name: GOMEMLIMIT, value: 2500MiB}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
          resources:
            # The memory covers --request-memory and --sequence-memory; add that of large weights.
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 3Gi}
          startupProbe: # the server listens once its models are loaded
            httpGet: {path: /v2/health/live, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop: # goes on serving until the Service has stopped sending connections
              sleep: {seconds: 10}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: token, mountPath: /secrets, readOnly: true}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: lstmrt-models, readOnly: true}
        - name: token
          secret: {secretName: lstmrt-token, defaultMode: 0440}
