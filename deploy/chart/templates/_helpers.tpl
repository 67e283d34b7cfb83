{{- define "hawser.selector" -}}
app.kubernetes.io/name: hawser
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hawser.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "hawser.selector" . | nindent 2 }}
{{- end }}

{{- /* The metadata of an object that Prometheus or Grafana selects. */}}
{{- define "hawser.monitored" -}}
{{ include "hawser.metadata" . }}
  {{- with .Values.metrics.labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "hawser.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "hawser.exposed" -}}
{{ if or .Values.metrics.enabled .Values.metrics.serviceMonitor .Values.metrics.alerts }}true{{ end }}
{{- end }}
