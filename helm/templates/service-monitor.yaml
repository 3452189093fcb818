{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "thrice.metadata" (dict "root" . "name" (include "thrice.fullname" .) "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "thrice.selector" (dict "root" .) | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ quote .Values.serviceMonitor.interval }}
{{- end }}
