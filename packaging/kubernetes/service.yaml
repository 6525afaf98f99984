# Gives Prometheus an address for each member. Members reach each other only through Kafka.
apiVersion: v1
kind: Service
metadata:
  name: tocsin
  labels:
    app.kubernetes.io/name: tocsin
spec:
  clusterIP: None
  # A member that is restoring is not ready, and its metrics say how far it has come.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: tocsin
  ports:
    - name: metrics
      port: 9464
      targetPort: metrics
