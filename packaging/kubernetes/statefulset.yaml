apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tocsin
  labels:
    app.kubernetes.io/name: tocsin
spec:
  serviceName: tocsin
  # Members beyond the topology's `partitions` have no work.
  replicas: 3
  # Members need no order, and one that cannot be scheduled must not keep the others down.
  podManagementPolicy: Parallel
  # One pod at a time. The next waits until /readyz has passed for this long, which also lets standbys catch up.
  updateStrategy:
    type: RollingUpdate
  minReadySeconds: 15
  selector:
    matchLabels:
      app.kubernetes.io/name: tocsin
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tocsin
    spec:
      # Above drain_timeout and the 2 minutes that a job waits for a last checkpoint that has stalled.
      terminationGracePeriodSeconds: 180
      automountServiceAccountToken: false
      # They would add variables named TOCSIN_*.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      # A standby on the node of its active copy is lost with it.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tocsin
      containers:
        - name: tocsin
          image: tocsin
          args: [run, /etc/tocsin/login-guard.toml]
          env:
            - name: KAFKA_BROKERS
              value: kafka:9093
          ports:
            - name: metrics
              containerPort: 9464
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          # Memory is [state] memory, and buffers for each partition: leave room for those of a member that is lost.
          # There is no CPU limit, because throttling delays alerts.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: topology, mountPath: /etc/tocsin, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/tocsin, readOnly: true}
            - {name: cache, mountPath: /var/lib/tocsin}
            # For the control socket: kubectl exec -it tocsin-0 -- tocsin top login-guard
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: topology
          configMap: {name: tocsin-topology}
        - name: secrets
          secret: {secretName: tocsin, defaultMode: 0440}
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
  # The state is in Kafka. A member that keeps this cache replays only the tail of it, so it needs no backup.
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Delete
    whenScaled: Delete
  volumeClaimTemplates:
    - metadata:
        name: cache
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
