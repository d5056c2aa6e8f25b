# Runs wasmpane as stateless replicas. The Secret `wasmpane` must contain WASMPANE_DATABASE,
# WASMPANE_SECRET_KEY and WASMPANE_TOKEN.
apiVersion: v1
kind: ConfigMap
metadata:
  name: wasmpane
data:
  wasmpane.toml: |
    [server]
    # These limits, plus compiled code and views, keep the server within about 4 GiB.
    memory = "2GiB"
    bodies = "256MiB"
    unread = "256MiB"
    # A terminating pod receives requests until every node has removed its endpoint.
    drain = "10s"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wasmpane
spec:
  # `replicas` is omitted because the HorizontalPodAutoscaler sets it.
  selector:
    matchLabels: { app.kubernetes.io/name: wasmpane }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: wasmpane }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # This must cover `server.drain` (10 s) plus `limits.time` (30 s).
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: wasmpane }
      containers:
        - name: wasmpane
          image: wasmpane:0.1.0
          args: [serve, --config, /etc/wasmpane/wasmpane.toml, --listen, "0.0.0.0:8787"]
          envFrom:
            - secretRef: { name: wasmpane }
          env:
            # The server owns this subdirectory of the volume, so it can restrict its permissions.
            - { name: WASMPANE_DATA_DIR, value: /data/wasmpane }
            # 20 replicas then stay below PostgreSQL's default of 100 connections.
            - { name: WASMPANE_DATABASE_CONNECTIONS, value: "4" }
          ports:
            - { name: http, containerPort: 8787 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: { cpu: "1", memory: 2Gi }
            # This allows 4 GiB for the server, and 4 GiB for each of two compiler processes that
            # malicious uploads drive to their memory limit.
            limits: { memory: 12Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/wasmpane, readOnly: true }
            - { name: cache, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: wasmpane } }
        - { name: cache, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
