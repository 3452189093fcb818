{{- if .Values.networkPolicy.enabled }}
{{- range $component := include "thrice.services" . | splitList " " }}
{{- $it := dict "root" $ "component" $component }}
{{- $peers := $.Values.networkPolicy.metricsFrom }}
{{- if eq $component (include "thrice.door" $) }}
  {{- $peers = concat $.Values.networkPolicy.apiFrom $peers }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "thrice.metadata" $it | nindent 2 }}
spec:
  {{- include "thrice.policy" $it | nindent 2 }}
  {{- /* A rule with an empty `from` would admit everyone. */}}
  {{- with $peers }}
  ingress:
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        - {protocol: TCP, port: {{ include "thrice.port" $it }}}
  {{- end }}
{{- end }}
{{- end }}
