{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "thrice.metadata" (dict "root" $ "name" (include "thrice.fullname" $)) | nindent 2 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecretName }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ quote .tlsSecretName }}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "thrice.fullname" $ | quote }}
                port: {name: http}
{{- end }}
{{- end }}
