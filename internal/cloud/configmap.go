package cloud

import corev1 "k8s.io/api/core/v1"

// ConfigMap is a ConfigMap's content, or the reason why it could not be read.
type ConfigMap struct {
	Data map[string]string
	// Version changes whenever the content does.
	Version string
	Err     error
}

// ConfigMapUser is implemented by [Balancers] with settings that name a ConfigMap.
type ConfigMapUser interface {
	// ConfigMaps names the ConfigMaps in the Service's namespace that its snapshot must hold.
	ConfigMaps(service *corev1.Service) []string
}
