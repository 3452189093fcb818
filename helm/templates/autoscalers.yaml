{{- if eq .Values.mode "fleet" }}
{{- range $component := include "thrice.services" . | splitList " " }}
{{- $it := dict "root" $ "component" $component }}
{{- with (get $.Values $component).autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "thrice.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "thrice.name" $it | quote }}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ int .cpuPercent }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
