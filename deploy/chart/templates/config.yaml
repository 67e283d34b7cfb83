{{- with .Values.cloudConfig.content }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "hawser.metadata" $ | nindent 2 }}
data:
  {{ quote $.Values.cloudConfig.key }}: {{ b64enc . }}
{{- end }}
{{- with .Values.defaults }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: loadbalancer-config
  namespace: kube-system
data:
  loadBalancerOption: {{ toJson . | quote }}
{{- end }}
