package cloud

import (
	"strconv"
	"strings"
)

// Change is one field that a step changes. Without a Field, To lists the items that the step acts on. It never holds a secret.
type Change struct {
	Field string `json:"field,omitempty"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

func (c Change) String() string {
	switch {
	case c.Field == "":
		return c.To
	case c.From == "":
		return c.Field + " " + c.To
	case c.To == "":
		return c.Field + " " + c.From + " -> none"
	}
	return c.Field + " " + c.From + " -> " + c.To
}

// Changes collects the fields that a step changes.
type Changes []Change

// Compare records the field if the values differ, and reports whether they do.
func (c *Changes) Compare(field, from, to string) bool {
	if from != to {
		*c = append(*c, Change{Field: field, From: from, To: to})
	}
	return from != to
}

// CompareInt is Compare for a number in which 0 means "not set".
func (c *Changes) CompareInt(field string, from, to int) bool {
	text := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	return c.Compare(field, text(from), text(to))
}

// CompareBool is Compare for a boolean.
func (c *Changes) CompareBool(field string, from, to bool) bool {
	return c.Compare(field, strconv.FormatBool(from), strconv.FormatBool(to))
}

func (c Changes) String() string {
	texts := make([]string, len(c))
	for i, change := range c {
		texts[i] = change.String()
	}
	return strings.Join(texts, ", ")
}
