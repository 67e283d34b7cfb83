{{- range $name := list "defaults" "clusterCIDR" }}
{{- if and (include "hawser.oci" $) (get $.Values $name) }}
{{- fail (printf "%s has no effect with provider=oci; remove it" $name) }}
{{- end }}
{{- end }}
{{- with .Values.cloudConfig.content }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "hawser.metadata" $ | nindent 2 }}
data:
  {{ include "hawser.secretKey" $ | quote }}: {{ b64enc . }}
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
