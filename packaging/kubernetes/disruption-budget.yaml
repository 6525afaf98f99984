# With one standby, draining two nodes at once could take both copies of a partition, which then has to be rebuilt.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tocsin
  labels:
    app.kubernetes.io/name: tocsin
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: tocsin
