# kubectl apply -k docker/kubernetes/cpu
#
# It needs the Secret lstmrt-token and the claim lstmrt-models: see docs/serving.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, autoscaler.yaml]
images:
  - name: lstmrt
    newName: registry.example.com/lstmrt # where you pushed docker/cpu.Dockerfile
    newTag: cpu
