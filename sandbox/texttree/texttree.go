// Package texttree draws the resources of a simulated cloud as a tree.
package texttree

import (
	"fmt"
	"io"
	"net/netip"
	"strings"
)

// Branch is a line and the lines under it.
type Branch struct {
	Text     string
	Children []Branch
}

// Draw writes the tree that starts at b.
func (b Branch) Draw(w io.Writer) { b.draw(w, "", "") }

func (b Branch) draw(w io.Writer, first, rest string) {
	_, _ = fmt.Fprintln(w, first+b.Text)
	for i, child := range b.Children {
		if i == len(b.Children)-1 {
			child.draw(w, rest+"└── ", rest+"    ")
		} else {
			child.draw(w, rest+"├── ", rest+"│   ")
		}
	}
}

// Join joins the parts that are not empty.
func Join(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

// Addresses joins the addresses that are valid.
func Addresses(addresses ...netip.Addr) string {
	var text []byte
	for _, addr := range addresses {
		text = append(addr.AppendTo(text), ' ')
	}
	return Join(string(text))
}
