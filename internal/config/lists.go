package config

import (
	"io"
	"slices"

	"github.com/slowdoor/slowdoor/internal/netlist"
)

// A ListFile is a file of networks that a setting names.
type ListFile struct {
	Setting  string `json:"setting"`
	File     string `json:"file"`
	Networks int    `json:"networks"`
	Headings int    `json:"heading_lines"` // lines of text above the first network
}

// netList reads addresses, networks and ranges, and files of them.
func (r *reader) netList(n *node, use netlist.Use) *netlist.List {
	networks := &netlist.List{}
	items := n.items
	if n.kind != list && n.kind != empty {
		items = []*node{n}
	}
	for _, item := range items {
		if item.kind == mapping {
			r.section(item, fields{"file": func(n *node) { r.listFile(n, use, networks) }})
			continue
		}
		for text := range splitList(r.text(item)) {
			if !networks.Add(text) {
				r.fail(item, "write such as 192.0.2.7 or 203.0.113.0/24, or {file: PATH}", "%q is not an address, a network or a range", text)
			}
		}
	}
	return networks
}

func (r *reader) listFile(n *node, use netlist.Use, networks *netlist.List) {
	r.readFrom(n, "a list is plain text with an address, a network or a range on each line, or JSON", func(text io.Reader) ([]string, error) {
		file, err := netlist.Read(text, use)
		if err != nil {
			return nil, err
		}
		if read := (ListFile{n.path, n.text, file.Len(), file.Headings}); !slices.Contains(r.listFiles, read) {
			r.listFiles = append(r.listFiles, read)
		}
		if networks.AddAll(&file.List); networks.Len() > netlist.MaxSize {
			return nil, netlist.ErrTooLarge
		}
		return file.Warnings, nil
	})
}
