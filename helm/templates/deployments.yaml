{{- range $component := include "thrice.services" . | splitList " " }}
{{- $own := get $.Values (eq $component "serve" | ternary "embedded" $component) }}
{{- $it := dict "root" $ "component" $component "resources" $own.resources "annotations" $.Values.pods.annotations }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "thrice.metadata" $it | nindent 2 }}
spec:
  {{- if eq $component "serve" }}
  replicas: 1
  {{- /* The old pod must let go of the volume before the new one can start. */}}
  strategy:
    type: Recreate
  {{- else }}
  {{- /* Otherwise each upgrade would undo the autoscaler's choice. */}}
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ int $own.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  selector:
    matchLabels:
      {{- include "thrice.selector" $it | nindent 6 }}
  template:
    metadata:
      {{- include "thrice.podMetadata" $it | nindent 6 }}
    spec:
      {{- include "thrice.pod" $it | nindent 6 }}
      {{- /* Covers the pause before the stop, and Thrice's own wait of up to 15 seconds. */}}
      terminationGracePeriodSeconds: 30
      {{- if ne $component "serve" }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "thrice.selector" $it | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - {{ include "thrice.container" $it | indent 10 | trim }}
          ports:
            - name: http
              containerPort: {{ include "thrice.port" $it }}
          {{- /* A gateway answers nothing until it has reached its database. */}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- /* /readyz itself waits up to two seconds for the database. */}}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: 3
          {{- if eq $component "gateway" }}
          {{- /* Requests still arrive until every proxy has dropped the pod. */}}
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          {{- end }}
{{- end }}
