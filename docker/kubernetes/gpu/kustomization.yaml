# kubectl apply -k docker/kubernetes/gpu
#
# The CPU variant, with a card for each replica. The backend stays auto, so a replica
# whose card fails goes on from its CPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../cpu]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: lstmrt}
      spec:
        strategy: # a rollout needs no spare card
          rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: lstmrt
                image: registry.example.com/lstmrt:cuda # where you pushed docker/cuda.Dockerfile
                resources:
                  requests: {memory: 3Gi}
                  limits: {memory: 5Gi, nvidia.com/gpu: 1}
  # A busy card does not show in the CPU's load. This metric needs an adapter for custom
  # metrics; without one the autoscaler still adds replicas by the CPU, but removes none.
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - op: add
        path: /spec/metrics/-
        value:
          type: Pods
          pods:
            metric: {name: lstmrt_queued_requests}
            target: {type: AverageValue, averageValue: "128"}
