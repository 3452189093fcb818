{{- if and (eq .Values.mode "fleet") .Values.disruptionBudget.enabled }}
{{- range $component := include "thrice.services" . | splitList " " }}
{{- $it := dict "root" $ "component" $component }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "thrice.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $.Values.disruptionBudget.maxUnavailable }}
  {{- /* No pod is ready while the database is away, and that must not block a drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "thrice.selector" $it | nindent 6 }}
{{- end }}
{{- end }}
