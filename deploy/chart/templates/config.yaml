{{- include "hawser.checkClusterID" . }}
{{- range $name := list "defaults" "clusterCIDR" }}
{{- if and (include "hawser.oci" $) (get $.Values $name) }}
{{- fail (printf "%s has no effect with provider=oci; remove it" $name) }}
{{- end }}
{{- end }}
{{- if and (include "hawser.oci" .) (ne (include "hawser.configNamespace" .) "kube-system") }}
{{- fail "configNamespace has no effect with provider=oci; remove it" }}
{{- end }}
{{- with .Values.cloudConfig.content }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "hawser.metadata" $ | nindent 2 }}
data:
  {{ include "hawser.secretKey" $ | quote }}: {{ b64enc . }}
{{- end }}
{{- if include "hawser.rendersDefaults" . }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: loadbalancer-config
  namespace: {{ include "hawser.configNamespace" . }}
{{- with .Values.defaults }}
data:
  loadBalancerOption: {{ toJson . | quote }}
{{- else }}
  annotations:
    # An upgrade that forgets its values ends here too, so Hawser keeps protective defaults such as keep-eip.
    hawser.io/placeholder: "true"
{{- end }}
{{- end }}
