{{- if and (eq .Values.mode "embedded") (not .Values.embedded.volume.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "thrice.metadata" (dict "root" . "component" "data") | nindent 2 }}
  annotations:
    {{- /* It holds the only copy of the ledger. */}}
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.embedded.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.embedded.volume.size }}
{{- end }}
