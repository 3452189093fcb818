{{/* What the pods of services and hooks have in common. */}}

{{- define "thrice.image" -}}
{{- with .Values.image -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "thrice.podMetadata" -}}
labels:
  {{- merge (include "thrice.labels" . | fromYaml) .root.Values.pods.labels | toYaml | nindent 2 }}
{{- with .annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "thrice.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
{{- /* A Service named thrice-... would add THRICE_... variables, which are Thrice's settings. */}}
enableServiceLinks: false
{{- range $field := list "serviceAccountName" "priorityClassName" "securityContext" "nodeSelector" "tolerations" "affinity" }}
{{- with get $values.pods $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
volumes:
  {{- /* The root is read-only, and SQLite sorts in temporary files. */}}
  - name: tmp
    emptyDir: {}
  {{- if eq .component "serve" }}
  - name: data
    persistentVolumeClaim:
      claimName: {{ $values.embedded.volume.existingClaim | default (include "thrice.name" (dict "root" .root "component" "data")) | quote }}
  {{- end }}
  {{- if and (include "thrice.usesKafka" .component) $values.kafka.configSecret.name }}
  - name: kafka-config
    secret:
      secretName: {{ quote $values.kafka.configSecret.name }}
      items:
        - key: {{ quote $values.kafka.configSecret.key }}
          path: kafka.properties
  {{- end }}
  {{- with $values.pods.volumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "thrice.container" -}}
{{- $values := .root.Values -}}
name: {{ .component }}
image: {{ include "thrice.image" .root | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
args: {{ .args | default (list .component) | toJson }}
env:
  {{- include "thrice.env" . | nindent 2 }}
resources:
  {{- toYaml .resources | nindent 2 }}
securityContext:
  {{- toYaml $values.pods.containerSecurityContext | nindent 2 }}
volumeMounts:
  - name: tmp
    mountPath: /tmp
  {{- if eq .component "serve" }}
  - name: data
    mountPath: /data
  {{- end }}
  {{- if and (include "thrice.usesKafka" .component) $values.kafka.configSecret.name }}
  - name: kafka-config
    mountPath: /etc/thrice/kafka
    readOnly: true
  {{- end }}
  {{- with $values.pods.volumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
