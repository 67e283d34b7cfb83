package setting

import "fmt"

// Protective returns the values of the settings with [Info.Protective], by field, where they differ from the built-in default.
func (t *Table) Protective(d *Defaults) map[string]string {
	values := map[string]string{}
	for _, s := range t.settings {
		text := d.text(s.Field)
		if s.Protective && text != "" && text != s.Default {
			values[s.Field] = text
		}
	}
	return values
}

// ProtectiveDefaults turns what [Table.Protective] returned into defaults again.
func (t *Table) ProtectiveDefaults(values map[string]string) (*Defaults, error) {
	d := newDefaults()
	for _, s := range t.settings {
		text := values[s.Field]
		if !s.Protective || text == "" {
			continue
		}
		if HasError(s.check(text)) {
			return nil, fmt.Errorf("%s=%q is not valid", s.Field, text)
		}
		d.set(s, text)
	}
	return d, nil
}
