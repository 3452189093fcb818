{{/* Names and labels. `root` is the chart's context, and `component` a thrice command. */}}

{{/* 53 characters hold any release's name, and leave room for "-projector" within 63. */}}
{{- define "thrice.fullname" -}}
{{- $name := contains "thrice" .Release.Name | ternary .Release.Name (print .Release.Name "-thrice") -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 53 | trimAll "-" -}}
{{- end }}

{{/* The component that serves the API and the pages. */}}
{{- define "thrice.door" -}}
{{- eq .Values.mode "fleet" | ternary "gateway" "serve" -}}
{{- end }}

{{/* The long-running components, separated by spaces. */}}
{{- define "thrice.services" -}}
{{- eq .Values.mode "fleet" | ternary "recorder projector gateway" "serve" -}}
{{- end }}

{{- define "thrice.name" -}}
{{- include "thrice.fullname" .root }}-{{ .component -}}
{{- end }}

{{/* Clients find the API under the same name in both modes. */}}
{{- define "thrice.serviceName" -}}
{{- if eq .component (include "thrice.door" .root) -}}
{{- include "thrice.fullname" .root -}}
{{- else -}}
{{- include "thrice.name" . -}}
{{- end -}}
{{- end }}

{{- define "thrice.port" -}}
{{- eq .component (include "thrice.door" .root) | ternary 7333 9464 -}}
{{- end }}

{{- define "thrice.selector" -}}
app.kubernetes.io/name: thrice
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "thrice.labels" -}}
{{ include "thrice.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "thrice.metadata" -}}
name: {{ .name | default (include "thrice.name" .) | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- merge (include "thrice.labels" . | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}
