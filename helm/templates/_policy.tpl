{{/* A NetworkPolicy's spec, without the ingress rules. */}}
{{- define "thrice.policy" -}}
podSelector:
  matchLabels:
    {{- include "thrice.selector" . | nindent 4 }}
{{- with .root.Values.networkPolicy.egress }}
policyTypes: [Ingress, Egress]
egress:
  {{- /* To any address, because clusters keep their resolvers in different places. */}}
  - ports:
      - {protocol: UDP, port: 53}
      - {protocol: TCP, port: 53}
  {{- toYaml . | nindent 2 }}
{{- else }}
policyTypes: [Ingress]
{{- end }}
{{- end }}
