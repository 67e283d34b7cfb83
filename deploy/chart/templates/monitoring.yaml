{{- if include "hawser.exposed" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "hawser.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "hawser.selector" . | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.port }}, targetPort: https}
{{- end }}
{{- if or .Values.metrics.serviceMonitor .Values.metrics.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "hawser.monitored" . | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "hawser.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      # The operator adds a label "service" of its own, which would displace the cloud service's name.
      honorLabels: true
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        # Each pod signs its own certificate.
        insecureSkipVerify: true
{{- end }}
{{- if .Values.metrics.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "hawser.monitored" . | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.metrics.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hawser.monitored" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  hawser.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
