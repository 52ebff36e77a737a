apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: lstmrt
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: lstmrt}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
  behavior:
    scaleDown: # slowly, since a replica takes the sequences that it holds with it
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
