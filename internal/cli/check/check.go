// Package check validates manifests offline, with the parser that the controller uses.
package check

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/setting"
)

// Provider is what a cloud contributes to a check.
type Provider struct {
	Table *setting.Table
	// ConfigMaps may hold the defaults. The last one is used, unless --config-namespace chooses another.
	ConfigMaps []types.NamespacedName
	Handles    func(*corev1.Service, *setting.Defaults) bool
	// Service validates a Service without asking the cloud.
	Service func(*corev1.Service, *setting.Defaults) ([]setting.Finding, []setting.Effective)
	// Settings and Warnings come from the cloud-config.
	Settings []setting.Effective
	Warnings []string
}

// Report is the output of `hawser check -o json`.
type Report struct {
	// OK is false if any finding is an error.
	OK      bool     `json:"ok"`
	Objects []Object `json:"objects"`
}

// Object is the result for one Service, ConfigMap or file.
type Object struct {
	Kind      string `json:"kind"`
	File      string `json:"file"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Skipped says why the controller would ignore the object.
	Skipped  string              `json:"skipped,omitempty"`
	Findings []setting.Finding   `json:"findings"`
	Settings []setting.Effective `json:"settings"`
}

func unreadable(kind, file string, err error) Object {
	return Object{Kind: kind, File: file, Findings: []setting.Finding{{Severity: setting.Error, Message: err.Error()}}}
}

// Checker gathers inputs. Services are checked last, so the ConfigMap may be in any file.
type Checker struct {
	Provider        Provider
	ConfigNamespace string
	objects         []Object
	documents       []document
	// emptyFiles have only comments. They are errors unless another file has content.
	emptyFiles []string
	hasContent bool
}

// AddCloudConfig puts the result for the cloud-config first. err is the error from loading it.
func (c *Checker) AddCloudConfig(file string, err error) {
	o := Object{Kind: "cloud-config", File: file, Settings: c.Provider.Settings}
	for _, warning := range c.Provider.Warnings {
		o.Findings = append(o.Findings, setting.Finding{Severity: setting.Warning, Message: warning})
	}
	if err != nil {
		o = unreadable(o.Kind, file, err)
	}
	c.objects = slices.Insert(c.objects, 0, o)
}

// Uses reports whether a Service has an annotation that table declares and other does not.
func (c *Checker) Uses(table, other *setting.Table) bool {
	return slices.ContainsFunc(c.documents, func(d document) bool { return d.service != nil && table.AppliesTo(d.service.Annotations, other) })
}

// ReadFile reads a file of manifests. The name - stands for stdin.
func (c *Checker) ReadFile(name string, stdin io.Reader) {
	if name == "-" {
		c.read("standard input", stdin)
		return
	}
	file, err := os.Open(name)
	if err != nil {
		c.objects = append(c.objects, unreadable("File", name, err))
		return
	}
	defer file.Close()
	c.read(name, file)
}

func (c *Checker) read(file string, r io.Reader) {
	m := readManifest(file, r)
	c.documents = append(c.documents, m.documents...)
	if m.objects+m.failures == 0 {
		c.emptyFiles = append(c.emptyFiles, file)
	} else {
		c.hasContent = true
	}
}

// Report checks all inputs.
func (c *Checker) Report() Report {
	report := Report{OK: true, Objects: append([]Object{}, c.objects...)}
	effective := cmp.Or(c.effectiveConfigMap(false), c.effectiveConfigMap(true))
	defaults := &setting.Defaults{}
	if effective != nil {
		defaults, _ = c.Provider.Table.ParseDefaults(effective.Data)
	}
	if !c.hasContent {
		for _, file := range c.emptyFiles {
			report.Objects = append(report.Objects, unreadable("File", file, errEmpty))
		}
	}
	for _, d := range c.documents {
		switch {
		case d.err != nil:
			report.Objects = append(report.Objects, unreadable("File", d.file, d.err))
		case d.service != nil:
			report.Objects = append(report.Objects, c.service(d, defaults))
		case slices.ContainsFunc(c.Provider.ConfigMaps, func(place types.NamespacedName) bool { return place.Name == d.configMap.Name }):
			report.Objects = append(report.Objects, c.configMap(d, effective))
		}
	}
	for i := range report.Objects {
		o := &report.Objects[i]
		// JSON shows an empty list as [], not null.
		o.Findings = append([]setting.Finding{}, o.Findings...)
		o.Settings = append([]setting.Effective{}, o.Settings...)
		report.OK = report.OK && !setting.HasError(o.Findings)
	}
	return report
}

func (c *Checker) service(d document, defaults *setting.Defaults) Object {
	s := d.service
	o := Object{Kind: "Service", File: d.file, Namespace: s.Namespace, Name: s.Name}
	switch serviceType := string(cmp.Or(s.Spec.Type, corev1.ServiceTypeClusterIP)); {
	case serviceType != "LoadBalancer" && strings.EqualFold(serviceType, "LoadBalancer"):
		o.Findings = []setting.Finding{{Severity: setting.Error, Key: "spec.type", Value: serviceType, Message: "use LoadBalancer, in that letter case"}}
	case serviceType != "LoadBalancer":
		o.Skipped = "its type is " + serviceType
	case !c.Provider.Handles(s, defaults):
		o.Skipped = "by its loadBalancerClass, it is for another controller"
	default:
		o.Findings, o.Settings = c.Provider.Service(s, defaults)
	}
	return o
}
