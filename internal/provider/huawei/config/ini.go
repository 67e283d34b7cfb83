package config

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"gopkg.in/gcfg.v1"
	"gopkg.in/gcfg.v1/scanner"
	"gopkg.in/gcfg.v1/token"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
)

// ini is the file as kubernetes-sigs/cloud-provider-huaweicloud defines it, with Hawser's additions
// and the keys of OpenStack's and Open Telekom Cloud's controllers that have a meaning here.
type ini struct {
	Global struct {
		Region              value `gcfg:"region"`
		Cloud               value `gcfg:"cloud"`
		Profile             value `gcfg:"profile"`
		ProjectID           value `gcfg:"project-id"`
		TenantID            value `gcfg:"tenant-id"`
		ProjectName         value `gcfg:"project-name"`
		TenantName          value `gcfg:"tenant-name"`
		EnterpriseProjectID value `gcfg:"enterprise-project-id"`
		CAFile              value `gcfg:"ca-file"`
		Insecure            value `gcfg:"insecure"`
		TLSInsecure         value `gcfg:"tls-insecure"`
		NodeLookupMode      value `gcfg:"node-lookup-mode"`
		ProviderIDFormat    value `gcfg:"provider-id-format"`

		ECSEndpoint value `gcfg:"ecs-endpoint"`
		ELBEndpoint value `gcfg:"elb-endpoint"`
		VPCEndpoint value `gcfg:"vpc-endpoint"`
		NATEndpoint value `gcfg:"nat-endpoint"`
		IAMEndpoint value `gcfg:"iam-endpoint"`

		AuthMethod       value `gcfg:"auth-method"`
		AccessKey        value `gcfg:"access-key"`
		SecretKey        value `gcfg:"secret-key"`
		SecurityToken    value `gcfg:"security-token"`
		MetadataURL      value `gcfg:"metadata-url"`
		IdentityProvider value `gcfg:"idp-id"`
		TokenFile        value `gcfg:"id-token-file"`
		// AuthURL counts only with a password or on Open Telekom Cloud: files with keys often hold junk in it.
		AuthURL        value `gcfg:"auth-url"`
		Username       value `gcfg:"username"`
		Password       value `gcfg:"password"`
		Domain         value `gcfg:"domain"`
		DomainName     value `gcfg:"domain-name"`
		DomainID       value `gcfg:"domain-id"`
		UserDomainName value `gcfg:"user-domain-name"`
		UserDomainID   value `gcfg:"user-domain-id"`

		// Real files have these two. They are declared only to avoid a warning.
		InstanceVersion value `gcfg:"instance-version"`
		IDC             value `gcfg:"idc"`
	} `gcfg:"Global"`
	VPC struct {
		ID              value `gcfg:"id"`
		SubnetID        value `gcfg:"subnet-id"`
		SecurityGroupID value `gcfg:"security-group-id"`
	} `gcfg:"Vpc"`
	LoadBalancer struct {
		SubnetID value `gcfg:"subnet-id"`
		VPCID    value `gcfg:"vpc-id"`
		// Zones has an entry for each time that its key is given.
		Zones       []string `gcfg:"availability-zone"`
		L4FlavorID  value    `gcfg:"l4-flavor-id"`
		Algorithm   value    `gcfg:"lb-algorithm"`
		HealthCheck value    `gcfg:"health-check-enabled"`
		Delay       value    `gcfg:"health-check-delay"`
		Timeout     value    `gcfg:"health-check-timeout"`
		Retries     value    `gcfg:"health-check-max-retries"`
	} `gcfg:"LoadBalancer"`
	Nodes struct {
		Subnets  value `gcfg:"internal-ip-subnets"`
		CIDRs    value `gcfg:"internal-ip-cidrs"`
		Families value `gcfg:"internal-ip-families"`
	} `gcfg:"Nodes"`
	Routes struct {
		Enabled      value `gcfg:"enabled"`
		RouteTableID value `gcfg:"route-table-id"`
	} `gcfg:"Routes"`
}

const syntaxHelp = `write "[Section]" or "key = value", with only letters, digits and "-" in a key, ` +
	`and put a value that holds #, ; or \ in double quotes, with each \ doubled`

func (s *source) readINI(text string) error {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		// A backslash at the end of a line continues its value.
		if i > 0 && strings.HasSuffix(lines[i-1], `\`) && assignment.MatchString(lines[i-1]) {
			continue
		}
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			return fmt.Errorf("line %d is a Markdown fence: remove the lines that start with backticks", i+1)
		}
		lines[i] = normalize(line)
		if cutPassword.MatchString(lines[i]) {
			return fmt.Errorf("line %d has a password with # or ; in it, which would start a comment: put it in double quotes", i+1)
		}
	}
	if err := s.scan(lines); err != nil {
		return err
	}
	return s.decode(strings.Join(lines, "\n"))
}

var (
	assignment   = regexp.MustCompile(`^\s*([A-Za-z][\w-]*)\s*=\s*(.*)$`)
	singleQuotes = regexp.MustCompile(`^'(.*?)'\s*(?:[#;].*)?$`)
	cutPassword  = regexp.MustCompile(`(?i)^password=[^"\s]*[#;]\S|^password=[^"\s]+[#;]`)
)

// normalize rewrites shell and Terraform habits, such as key_name and single quotes, in gcfg's syntax.
func normalize(line string) string {
	parts := assignment.FindStringSubmatch(line)
	if parts == nil {
		return strings.TrimSpace(line)
	}
	key, text := strings.ReplaceAll(parts[1], "_", "-"), parts[2]
	if quoted := singleQuotes.FindStringSubmatch(text); quoted != nil {
		text = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(quoted[1]) + `"`
	}
	return key + "=" + text
}

var position = regexp.MustCompile(`^(\d+):\d+: `)

// decode keeps only the line number of gcfg's errors, which quote the file.
func (s *source) decode(text string) (err error) {
	// gcfg panics on some escapes that its own scanner lets through.
	defer func() {
		if recover() != nil {
			err = errors.New(`a value has a stray quote or backslash: inside double quotes, write \" and \\`)
		}
	}()
	if err := gcfg.FatalOnly(gcfg.ReadStringInto(&s.ini, text)); err != nil {
		if at := position.FindStringSubmatch(err.Error()); at != nil {
			return fmt.Errorf("line %s is not valid: %s", at[1], syntaxHelp)
		}
		return errors.New("it is not valid INI: " + syntaxHelp)
	}
	return nil
}

// scan records the line of each key, and finds the mistakes that gcfg reports without a line.
func (s *source) scan(lines []string) (err error) {
	data := []byte(strings.Join(lines, "\n"))
	file := token.NewFileSet().AddFile("", 1, len(data))
	var scan scanner.Scanner
	scan.Init(file, data, func(at token.Position, _ string) {
		if err == nil {
			err = fmt.Errorf("line %d is not valid: %s", at.Line, syntaxHelp)
		}
	}, 0)

	var section reflect.Value
	var sectionName string
	var previous token.Token
	var inSection, needsValue bool
	for line := 0; err == nil; {
		pos, tok, name := scan.Scan()
		if err == nil && needsValue && tok != token.ASSIGN {
			return fmt.Errorf("line %d has a key without a value: %s", line, syntaxHelp)
		}
		line, needsValue = file.Line(pos), false
		switch {
		case tok == token.EOF:
			return err
		case tok != token.IDENT:
		case previous == token.LBRACK:
			inSection = true
			section, sectionName = fieldOf(reflect.ValueOf(&s.ini).Elem(), name)
			if !section.IsValid() {
				s.Warn("line %d: the unknown section %s is ignored", line, cloudconfig.Quote(name))
			}
		case !inSection:
			return fmt.Errorf("line %d comes before any section: start the file with [Global]", line)
		case !section.IsValid():
			s.refuseFilterTypo(line, sectionName, name, lines[line-1])
		default:
			field, key := fieldOf(section, name)
			needsValue = field.IsValid()
			if needsValue {
				s.setPlace(field, fmt.Sprintf("line %d: [%s] %s", line, sectionName, key))
			} else if !s.refuseFilterTypo(line, sectionName, name, lines[line-1]) {
				s.Warn("line %d: the unknown key %s is ignored", line, quoteKey(name, lines[line-1]))
			}
		}
		previous = tok
	}
	return err
}

// quoteKey hides a word that is alone on its line, since it could be a misplaced password.
func quoteKey(name, line string) string {
	if !strings.HasPrefix(line, name+"=") {
		return cloudconfig.NotShown
	}
	return cloudconfig.Quote(name)
}

func fieldOf(parent reflect.Value, name string) (reflect.Value, string) {
	for declared, field := range parent.Fields() {
		if tag := declared.Tag.Get("gcfg"); strings.EqualFold(tag, name) {
			return field, tag
		}
	}
	return reflect.Value{}, ""
}
