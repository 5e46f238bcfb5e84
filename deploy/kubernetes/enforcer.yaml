# A StatefulSet, so that a pod's successor finds its spool and sends the events that NATS had not yet acknowledged.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir-enforcer
spec:
  replicas: 2
  serviceName: weir-enforcer-pods
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: enforcer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: enforcer}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8081"}
    spec:
      terminationGracePeriodSeconds: 50 # 5 in preStop, and 45 to drain
      automountServiceAccountToken: false
      enableServiceLinks: false # They would add WEIR_* variables.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: enforcer}
      containers:
        - name: enforcer
          image: weir
          command: [enforcer]
          args:
            - --upstream=http://your-api:3000
            - --listen=:8080
            - --api=:8081
            - --data=/data/enforcer
          env:
            - {name: WEIR_NATS, valueFrom: {secretKeyRef: {name: weir, key: nats-url}}}
            - {name: WEIR_NATS_TOKEN, valueFrom: {secretKeyRef: {name: weir, key: nats-token}}}
            - {name: WEIR_CHECK_TOKEN, valueFrom: {secretKeyRef: {name: weir, key: check-token}}}
            - {name: GOMEMLIMIT, value: 1800MiB}
          ports:
            - {name: proxy, containerPort: 8080}
            - {name: api, containerPort: 8081}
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
          volumeMounts:
            - {name: spool, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: spool
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi} # above --spool-mib
---
apiVersion: v1
kind: Service
metadata:
  name: weir-proxy
spec:
  selector: {app.kubernetes.io/name: weir, app.kubernetes.io/component: enforcer}
  ports:
    - {name: proxy, port: 80, targetPort: proxy}
---
apiVersion: v1
kind: Service
metadata:
  name: weir-check
spec:
  sessionAffinity: ClientIP # Only the enforcer that gave a ticket can settle it.
  selector: {app.kubernetes.io/name: weir, app.kubernetes.io/component: enforcer}
  ports:
    - {name: api, port: 8081, targetPort: api}
---
apiVersion: v1
kind: Service
metadata:
  name: weir-enforcer-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: weir, app.kubernetes.io/component: enforcer}
  ports:
    - {name: api, port: 8081, targetPort: api}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir-enforcer
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: enforcer}
