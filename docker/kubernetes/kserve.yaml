# A runtime for InferenceServices whose model format is lstmrt, and whose storageUri
# holds model.lstm. It needs the Secret lstmrt-token: see docs/serving.md.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: lstmrt
spec:
  supportedModelFormats:
    - {name: lstmrt, version: "1", autoSelect: true}
  protocolVersions: [v2, grpc-v2]
  containers:
    - name: kserve-container
      image: registry.example.com/lstmrt:cpu # where you pushed docker/cpu.Dockerfile
      args:
        - serve
        - /mnt/models/model.lstm
        - --name={{.Name}}
        - --http=:8080
        - --grpc=:9000
        - --log-json
      env:
        - name: LSTMRT_TOKEN
          valueFrom:
            secretKeyRef: {name: lstmrt-token, key: token}
        - {name: GOMEMLIMIT, value: 2500MiB}
      resources:
        requests: {cpu: "1", memory: 1Gi}
        limits: {cpu: "2", memory: 3Gi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
