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

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// MaxFileSize is the size in bytes past which a manifest is refused.
const MaxFileSize = 32 << 20

var kindShape = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

// document is a Service or a ConfigMap from a file, or the reason why a part of the file is unreadable.
type document struct {
	file      string
	service   *corev1.Service
	configMap *corev1.ConfigMap
	err       error
}

// readDocuments reads YAML documents or JSON values, opens Lists, and skips other kinds.
func readDocuments(file string, r io.Reader) []document {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err == nil && len(data) > MaxFileSize {
		err = fmt.Errorf("it is larger than %d MiB; split it", MaxFileSize>>20)
	}
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err != nil {
		return []document{{file: file, err: err}}
	}
	// YAML knows a lone CR as a line end too, and the splitter of documents does not.
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	var documents []document
	for i, part := range split(data) {
		var found []document
		value, err := yaml.YAMLToJSON(part)
		if err == nil {
			found, err = decode(value, "")
		}
		if documents = append(documents, found...); err != nil {
			documents = append(documents, document{err: fmt.Errorf("document %d: %w", i+1, err)})
		}
	}
	for i := range documents {
		documents[i].file = file
	}
	return documents
}

func split(data []byte) (parts [][]byte) {
	// A stream of JSON values, as jq prints it, is not YAML.
	values := json.NewDecoder(bytes.NewReader(data))
	for {
		var value json.RawMessage
		if err := values.Decode(&value); errors.Is(err, io.EOF) {
			return parts
		} else if err != nil {
			break
		}
		var compact bytes.Buffer
		_ = json.Compact(&compact, value)
		parts = append(parts, compact.Bytes())
	}
	parts = nil
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data))); ; {
		part, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return parts
		}
		if err != nil {
			// The parser then reports the same line.
			return [][]byte{data}
		}
		parts = append(parts, part)
	}
}

// decode reads one object. The items of a typed list, such as a ServiceList, may lack their kind.
func decode(value []byte, kind string) (documents []document, err error) {
	var header struct {
		metav1.TypeMeta
		Items []runtime.RawExtension `json:"items"`
	}
	if bytes.Equal(value, []byte("null")) {
		return nil, nil
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(value, &header); err != nil || header.Kind == "" && kind == "" {
		return nil, errors.New("it is no Kubernetes object; give it apiVersion and kind")
	}
	if header.Kind != "" {
		kind = header.Kind
	}
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList {
		for _, item := range header.Items {
			found, itemErr := decode(item.Raw, itemKind)
			documents, err = append(documents, found...), errors.Join(err, itemErr)
		}
		return documents, err
	}
	var d document
	switch {
	case strings.Contains(header.APIVersion, "/"):
		// Other API groups have kinds of the same names.
		return nil, nil
	case kind == "Service":
		err = kjson.UnmarshalCaseSensitivePreserveInts(value, &d.service)
	case kind == "ConfigMap":
		err = kjson.UnmarshalCaseSensitivePreserveInts(value, &d.configMap)
	case !kindShape.MatchString(kind) || strings.EqualFold(kind, "Service") || strings.EqualFold(kind, "ConfigMap"):
		return nil, fmt.Errorf("kind %q: Kubernetes has no such kind; mind the letter case and stray characters", kind)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the API server would refuse this %s (%w); put annotation values and ConfigMap data in quotes, and port numbers in none", kind, err)
	}
	return []document{d}, nil
}
