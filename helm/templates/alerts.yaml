{{- define "thrice.alertLabels" -}}
labels:
  severity: {{ .severity }}
  {{- /* Sums drop the series' labels, and routing needs these. */}}
  namespace: {{ quote .root.Release.Namespace }}
  release: {{ quote .root.Release.Name }}
{{- end }}

{{- if .Values.alerts.enabled }}
{{- $limits := .Values.alerts }}
{{- $critical := include "thrice.alertLabels" (dict "root" . "severity" "critical") }}
{{- $warning := include "thrice.alertLabels" (dict "root" . "severity" "warning") }}
{{- /* The operator names each job after its Service. */}}
{{- $of := dict }}
{{- $jobs := list }}
{{- range $component := include "thrice.services" . | splitList " " }}
  {{- $job := include "thrice.serviceName" (dict "root" $ "component" $component) }}
  {{- $jobs = append $jobs $job }}
  {{- $_ := set $of $component (printf "namespace=%q, job=%q" $.Release.Namespace $job) }}
{{- end }}
{{- $all := printf "namespace=%q, job=~%q" .Release.Namespace (join "|" $jobs) }}
{{- $door := get $of (include "thrice.door" .) }}
{{- $recorder := $of.recorder | default $door }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "thrice.metadata" (dict "root" . "name" (include "thrice.fullname" .) "labels" $limits.labels) | nindent 2 }}
spec:
  groups:
    - name: thrice
      rules:
        {{- range $component, $selector := $of }}
        - alert: ThriceDown
          expr: absent(up{ {{- $selector -}} } == 1)
          for: 5m
          {{- $critical | nindent 10 }}
            component: {{ $component }}
          annotations:
            summary: No {{ $component }} pod answers. Read the pods' logs and events.
        {{- end }}
        - alert: ThriceStalled
          expr: max by (job) (thrice_stalled_jobs{ {{- $all -}} }) > 0
          for: 10m
          {{- $critical | nindent 10 }}
          annotations:
            summary: {{ `"{{ $labels.job }} is waiting for a server or a topic. Its log gives the cause."` }}
        - alert: ThriceRejectingEvents
          expr: >-
            100 * sum(rate(thrice_events_total{ {{- $recorder }}, result="rejected"}[15m]))
            / sum(rate(thrice_events_total{ {{- $recorder -}} }[15m])) > {{ toJson $limits.rejectedPercent }}
          for: 15m
          {{- $warning | nindent 10 }}
          annotations:
            summary: Many events are rejected. `thrice rejects` gives the reasons.
        - alert: ThriceServerErrors
          expr: >-
            100 * sum(rate(thrice_http_requests_total{ {{- $door }}, status=~"5.."}[5m]))
            / sum(rate(thrice_http_requests_total{ {{- $door -}} }[5m])) > {{ toJson $limits.serverErrorPercent }}
          for: 10m
          {{- $warning | nindent 10 }}
          annotations:
            summary: Many requests get a 5xx answer. Check the load, and the servers that Thrice uses.
        {{- if eq .Values.mode "fleet" }}
        {{- /* Each recorder reports its own partitions, and each projector the whole database. */}}
        - alert: ThriceRecordersBehind
          expr: sum(thrice_consumer_lag_messages{ {{- $of.recorder -}} }) > {{ toJson $limits.consumerLagMessages }}
          for: 15m
          {{- $warning | nindent 10 }}
          annotations:
            summary: The recorders are behind the outcomes topic. What retention removes first is lost.
        - alert: ThriceProjectorsBehind
          expr: max(thrice_projector_lag_entries{ {{- $of.projector -}} }) > {{ toJson $limits.projectorLagEntries }}
          for: 15m
          {{- $warning | nindent 10 }}
          annotations:
            summary: The statistics and the inbox are behind the ledger. Check the database's load.
        - alert: ThriceOutboxStuck
          expr: max(thrice_outbox_age_seconds{ {{- $of.projector -}} }) > {{ toJson $limits.outboxAgeSeconds }}
          for: 5m
          {{- $warning | nindent 10 }}
          annotations:
            summary: Items or rejects wait to be published. Check the inbox and rejected topics.
        {{- end }}
{{- end }}
