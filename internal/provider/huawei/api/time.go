package api

import (
	"strings"
	"time"
)

// Time is a time as the cloud writes it. The services differ in the form, and all mean UTC.
type Time string

// Parse returns the zero time for text in none of the forms.
func (t Time) Parse() time.Time {
	parsed, _ := time.Parse("2006-01-02T15:04:05", strings.Replace(strings.TrimSuffix(string(t), "Z"), " ", "T", 1))
	return parsed
}
