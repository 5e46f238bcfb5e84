apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-ingest
spec:
  replicas: 2 # Both write the ledger. One is the reconciler, and the other stands by.
  selector:
    matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: ingest}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: ingest}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8082"}
    spec:
      terminationGracePeriodSeconds: 50 # 5 in preStop, and 45 to drain
      automountServiceAccountToken: false
      enableServiceLinks: false # They would add WEIR_* variables.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: ingest}
      containers:
        - name: ingest
          image: weir
          command: [ingest]
          args: ["--api=:8082"]
          env:
            - {name: WEIR_NATS, valueFrom: {secretKeyRef: {name: weir, key: nats-url}}}
            - {name: WEIR_NATS_TOKEN, valueFrom: {secretKeyRef: {name: weir, key: nats-token}}}
            - {name: WEIR_CLICKHOUSE, valueFrom: {secretKeyRef: {name: weir, key: clickhouse-dsn}}}
            - {name: WEIR_ADMIN_TOKEN, valueFrom: {secretKeyRef: {name: weir, key: admin-token}}}
            - {name: WEIR_READ_TOKEN, valueFrom: {secretKeyRef: {name: weir, key: read-token, optional: true}}}
            - {name: GOMEMLIMIT, value: 1800MiB}
          ports:
            - {name: api, containerPort: 8082}
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service has stopped sending here
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: weir-ingest
spec:
  selector: {app.kubernetes.io/name: weir, app.kubernetes.io/component: ingest}
  ports:
    - {name: api, port: 8082, targetPort: api}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir-ingest
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: ingest}
