{{- if .Values.features.admissionPolicy }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail (printf "features.admissionPolicy needs Kubernetes 1.30, and this is %s; switch it off, and use hawser check" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{ .Files.Get (ternary "files/admission-policy.yaml" "files/admission-policy-oci.yaml" (empty (include "hawser.oci" .))) }}
{{- end }}
