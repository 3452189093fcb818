{{- range $component := include "thrice.services" . | splitList " " }}
{{- $it := dict "root" $ "component" $component }}
{{- $_ := set $it "name" (include "thrice.serviceName" $it) }}
{{- $isDoor := eq $component (include "thrice.door" $) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "thrice.metadata" $it | nindent 2 }}
  {{- if and $isDoor $.Values.service.annotations }}
  annotations:
    {{- toYaml $.Values.service.annotations | nindent 4 }}
  {{- end }}
spec:
  {{- if $isDoor }}
  type: {{ $.Values.service.type }}
  {{- else }}
  {{- /* Only for finding the pods to scrape. */}}
  clusterIP: None
  {{- end }}
  selector:
    {{- include "thrice.selector" $it | nindent 4 }}
  ports:
    - name: http
      port: {{ $isDoor | ternary $.Values.service.port (include "thrice.port" $it) }}
      targetPort: http
{{- end }}
