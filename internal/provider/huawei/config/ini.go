package config

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/gcfg.v1"
	"gopkg.in/gcfg.v1/scanner"
	"gopkg.in/gcfg.v1/token"
)

// ini is the file as kubernetes-sigs/cloud-provider-huaweicloud defines it, with Hawser's additions.
type ini struct {
	Global struct {
		Region              string `gcfg:"region"`
		Cloud               string `gcfg:"cloud"`
		AccessKey           string `gcfg:"access-key"`
		SecretKey           string `gcfg:"secret-key"`
		ProjectID           string `gcfg:"project-id"`
		EnterpriseProjectID string `gcfg:"enterprise-project-id"`
		Profile             string `gcfg:"profile"`
		CAFile              string `gcfg:"ca-file"`
		Insecure            string `gcfg:"insecure"`
		NodeLookupMode      string `gcfg:"node-lookup-mode"`
		// Live files hold these three, often with junk in them. They are read only to stay silent.
		AuthURL         string `gcfg:"auth-url"`
		InstanceVersion string `gcfg:"instance-version"`
		IDC             string `gcfg:"idc"`
	} `gcfg:"global"`
	VPC struct {
		ID              string `gcfg:"id"`
		SubnetID        string `gcfg:"subnet-id"`
		SecurityGroupID string `gcfg:"security-group-id"`
	} `gcfg:"vpc"`
	Routes struct {
		Enabled      string `gcfg:"enabled"`
		RouteTableID string `gcfg:"route-table-id"`
	} `gcfg:"routes"`
}

const syntaxHelp = `write "[Section]" or "key = value", with only letters, digits and "-" in a key, ` +
	`and put a value that holds #, ; or \ in double quotes, with each \ doubled`

func parseINI(data []byte) (*ini, []string, error) {
	if len(data) > MaxSize {
		return nil, nil, fmt.Errorf("it is larger than %d KiB; check that this is the right file", MaxSize>>10)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, nil, fmt.Errorf("decoding it: %w; save it as UTF-8", err)
	}
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return nil, nil, errors.New("it is JSON; write it as INI, with region, access-key and secret-key under [Global]")
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	warnings, err := survey(data)
	if err != nil {
		return nil, nil, err
	}
	f, err := decode(data)
	return f, warnings, err
}

var position = regexp.MustCompile(`^(\d+):\d+: `)

// decode keeps only the line number of gcfg's errors, which quote the file.
func decode(data []byte) (f *ini, err error) {
	// gcfg panics on some escapes that its own scanner lets through.
	defer func() {
		if recover() != nil {
			f, err = nil, errors.New(`a value has a stray quote or backslash: inside double quotes, write \" and \\`)
		}
	}()
	f = &ini{}
	if err := gcfg.FatalOnly(gcfg.ReadInto(f, bytes.NewReader(data))); err != nil {
		if at := position.FindStringSubmatch(err.Error()); at != nil {
			return nil, fmt.Errorf("line %s is not valid: %s", at[1], syntaxHelp)
		}
		return nil, errors.New("it is not valid INI: " + syntaxHelp)
	}
	return f, nil
}

// survey finds, with their lines, the mistakes that gcfg reports without one.
func survey(data []byte) (warnings []string, err error) {
	file := token.NewFileSet().AddFile("", 1, len(data))
	var s scanner.Scanner
	s.Init(file, data, func(at token.Position, _ string) {
		if err == nil {
			err = fmt.Errorf("line %d is not valid: %s", at.Line, syntaxHelp)
		}
	}, 0)

	var section reflect.Type
	var previous token.Token
	var inSection, needsValue bool
	for line := 0; err == nil; {
		pos, tok, name := s.Scan()
		if err == nil && needsValue && tok != token.ASSIGN {
			return nil, fmt.Errorf("line %d has a key without a value: %s", line, syntaxHelp)
		}
		line, needsValue = file.Line(pos), false
		switch {
		case tok == token.EOF:
			return warnings, err
		case tok != token.IDENT:
		case previous == token.LBRACK:
			if inSection, section = true, fieldOf(reflect.TypeFor[ini](), name); section == nil {
				warnings = append(warnings, fmt.Sprintf("line %d: the unknown section %s is ignored", line, quote(name)))
			}
		case !inSection:
			return nil, fmt.Errorf("line %d comes before any section: start the file with [Global]", line)
		case section != nil:
			if needsValue = fieldOf(section, name) != nil; !needsValue {
				warnings = append(warnings, fmt.Sprintf("line %d: the unknown key %s is ignored", line, quote(name)))
			}
		}
		previous = tok
	}
	return nil, err
}

func fieldOf(t reflect.Type, name string) reflect.Type {
	for field := range t.Fields() {
		if strings.EqualFold(field.Tag.Get("gcfg"), name) {
			return field.Type
		}
	}
	return nil
}
