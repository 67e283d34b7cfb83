package check

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"hawser.io/hawser/internal/setting/textfile"
)

// MaxFileSize is the size in bytes past which a manifest is refused.
const MaxFileSize = 32 << 20

// These limits keep the cost of a file in proportion to its size.
const (
	maxAliasedBytes, maxAliasedValues = 4 << 20, 100_000
	maxListDepth                      = 5
	maxFailures                       = 20
)

var (
	errEmpty   = errors.New("it holds no Kubernetes object; if a command was to write it, check that the command succeeded")
	errAliases = fmt.Errorf("the file's YAML aliases add more than %d MiB or %d values to it; use fewer, or split the file",
		maxAliasedBytes>>20, maxAliasedValues)
	errTooManyFailures = fmt.Errorf("more than %d parts of it are unreadable, so the rest is not checked; check that this is the right file", maxFailures)
)

var kindShape = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

// document is a Service, a ConfigMap, or an unreadable part of a file.
type document struct {
	file      string
	service   *corev1.Service
	configMap *corev1.ConfigMap
	err       error
}

type manifest struct {
	file      string
	documents []document
	// objects counts every kind, and failures the unreadable parts.
	objects, failures int
	// aliasBudget is what YAML aliases may still add.
	aliasBudget textfile.Size
}

// readManifest reads YAML documents or JSON values, opens Lists, and skips other kinds.
func readManifest(file string, r io.Reader) *manifest {
	m := &manifest{file: file, aliasBudget: textfile.Size{Values: maxAliasedValues, Bytes: maxAliasedBytes}}
	text, err := readText(r)
	if err != nil {
		m.fail(err)
		return m
	}
	parts, isJSON := split(text)
	for i := 0; i < len(parts) && m.failures <= maxFailures; i++ {
		where, value := fmt.Sprint("document ", i+1), parts[i]
		if !isJSON {
			value, err = m.toJSON(value)
		}
		if err == nil {
			m.decode(where, value, "", 0)
			continue
		}
		m.fail(fmt.Errorf("%s: %w", where, err))
		if errors.Is(err, errAliases) {
			break
		}
	}
	return m
}

func readText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxFileSize {
		return "", fmt.Errorf("it is larger than %d MiB; split it", MaxFileSize>>20)
	}
	text, err := textfile.Decode(data)
	if err == nil && strings.TrimSpace(text) == "" {
		return "", errEmpty
	}
	return text, err
}

func (m *manifest) fail(err error) {
	m.failures++
	if m.failures > maxFailures {
		err = errTooManyFailures
	}
	m.documents = append(m.documents, document{file: m.file, err: err})
}

// split replaces apimachinery's YAMLOrJSONDecoder, which has no byte limit on aliases and reports JSON errors by
// offset, not by line.
func split(text string) (parts [][]byte, isJSON bool) {
	// A stream of JSON values, as jq prints it, is not YAML.
	values := json.NewDecoder(strings.NewReader(text))
	parts, isJSON = readAll(func() (value []byte, err error) {
		err = values.Decode((*json.RawMessage)(&value))
		return value, err
	})
	if isJSON {
		return parts, true
	}
	if parts, ok := readAll(utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))).Read); ok {
		return parts, false
	}
	// The YAML parser then reports the bad line.
	return [][]byte{[]byte(text)}, false
}

func readAll(next func() ([]byte, error)) (parts [][]byte, ok bool) {
	for {
		part, err := next()
		if err != nil {
			return parts, errors.Is(err, io.EOF)
		}
		parts = append(parts, part)
	}
}

// toJSON converts as kubectl does, expanding every alias, so it checks the budget first.
func (m *manifest) toJSON(part []byte) ([]byte, error) {
	if bytes.ContainsRune(part, '&') && bytes.ContainsRune(part, '*') {
		var node yamlv3.Node
		if err := yamlv3.Unmarshal(part, &node); err != nil {
			return nil, err
		}
		if !m.aliasBudget.Spend(&node, true) {
			return nil, errAliases
		}
	}
	return yaml.YAMLToJSON(part)
}

// decode reads one object. The items of a typed list, such as a ServiceList, may lack their kind.
func (m *manifest) decode(where string, value []byte, kind string, depth int) {
	var header struct {
		metav1.TypeMeta
		Items []json.RawMessage `json:"items"`
	}
	if bytes.Equal(value, []byte("null")) {
		return
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(value, &header); err != nil || header.Kind == "" && kind == "" {
		m.fail(fmt.Errorf("%s: it is no Kubernetes object; give it apiVersion and kind", where))
		return
	}
	m.objects++
	if header.Kind != "" {
		kind = header.Kind
	}
	itemKind, isList := strings.CutSuffix(kind, "List")
	switch {
	case isList && depth == maxListDepth:
		m.fail(fmt.Errorf("%s: Lists are nested more than %d deep; put the objects into one List", where, maxListDepth))
	case isList:
		for i := 0; i < len(header.Items) && m.failures <= maxFailures; i++ {
			m.decode(fmt.Sprint(where, ", item ", i+1), header.Items[i], itemKind, depth+1)
		}
	case strings.Contains(header.APIVersion, "/"):
		// Other API groups have kinds of the same names.
	default:
		if err := m.add(value, kind); err != nil {
			m.fail(fmt.Errorf("%s: %w", where, err))
		}
	}
}

func (m *manifest) add(value []byte, kind string) (err error) {
	d := document{file: m.file}
	switch {
	case kind == "Service":
		err = kjson.UnmarshalCaseSensitivePreserveInts(value, &d.service)
	case kind == "ConfigMap":
		err = kjson.UnmarshalCaseSensitivePreserveInts(value, &d.configMap)
	case !kindShape.MatchString(kind) || strings.EqualFold(kind, "Service") || strings.EqualFold(kind, "ConfigMap"):
		return fmt.Errorf("kind %.80q: Kubernetes has no such kind; mind the letter case and stray characters", kind)
	default:
		return nil
	}
	if err != nil {
		return fmt.Errorf("the API server would refuse this %s (%w); put annotation values and ConfigMap data in quotes, and port numbers in none",
			kind, err)
	}
	m.documents = append(m.documents, d)
	return nil
}
