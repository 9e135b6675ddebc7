package web

import (
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lenscol/lenscol/internal/base/readable"
)

// How much of a text is rendered at once.
const (
	// openingBytes of a long text are shown until the rest is asked for.
	openingBytes = 3 << 10
	// pageBytes is the most that is rendered as Markdown or as a tree. Beyond it, text is plain and paged.
	pageBytes = 64 << 10
	// treeBytes of JSON are shown without asking, since most of it is folded.
	treeBytes = 12 << 10
	// imageBytes of an inline image are sent without asking.
	imageBytes = 256 << 10
	// treeDepth is the deepest JSON that is drawn as a tree.
	treeDepth = 24
	// openRows is the longest tree that starts unfolded.
	openRows = 14
)

// keyOf names a part after the text in it.
func keyOf(text string) string { return strconv.FormatUint(xxhash.Sum64String(text), 36) }

func pagesOf(text string) (pages []string) {
	for text != "" {
		page := head(text, pageBytes)
		pages, text = append(pages, page), text[len(page):]
	}
	return pages
}

// jsonNode is a JSON value with its members in the order that they were sent.
type jsonNode struct {
	// Name is the member's, if Named.
	Name  string
	Named bool
	Kind  jsontext.Kind
	// Text is a string unescaped, or any other scalar as it was written.
	Text     string
	Children []jsonNode
}

func (n *jsonNode) nests() bool { return n.Kind == '{' || n.Kind == '[' }

// parseJSON returns nil for anything but one object or array of at most limit bytes.
func parseJSON(text string, limit int) *jsonNode {
	text = strings.TrimSpace(text)
	if text == "" || len(text) > limit || text[0] != '{' && text[0] != '[' {
		return nil
	}
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	node, ok := readJSON(decoder)
	if !ok || decoder.InputOffset() != int64(len(text)) {
		return nil
	}
	return &node
}

func readJSON(decoder *jsontext.Decoder) (node jsonNode, ok bool) {
	token, err := decoder.ReadToken()
	if err != nil || decoder.StackDepth() > treeDepth {
		return node, false
	}
	if node.Kind = token.Kind(); !node.nests() {
		node.Text = token.String()
		return node, true
	}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		var name jsonNode
		if node.Kind == '{' {
			if name, ok = readJSON(decoder); !ok {
				return node, false
			}
		}
		child, ok := readJSON(decoder)
		if !ok {
			return node, false
		}
		child.Name, child.Named = name.Text, node.Kind == '{'
		node.Children = append(node.Children, child)
	}
	_, err = decoder.ReadToken()
	return node, err == nil
}

// gist is a node on one line, as far as a row can show it.
func (n *jsonNode) gist() string { return string(n.appendGist(nil)) }

func (n *jsonNode) appendGist(line []byte) []byte {
	if !n.nests() {
		return append(line, oneLine(n.Text)...)
	}
	for i, child := range n.Children {
		if i > 0 {
			line = append(line, ", "...)
		}
		if len(line) > 160 {
			return append(line, "…"...)
		}
		if child.Named {
			line = append(line, oneLine(child.Name)+": "...)
		}
		if child.nests() {
			closing := byte(child.Kind) + 2 // as ASCII has both kinds of bracket
			line = append(child.appendGist(append(line, byte(child.Kind))), closing)
		} else {
			line = child.appendGist(line)
		}
	}
	return line
}

// rows counts the lines of a node that is unfolded all the way.
func (n *jsonNode) rows() (rows int) {
	for i := range n.Children {
		rows += 1 + n.Children[i].rows()
	}
	return rows
}

func (n *jsonNode) shape() string {
	if n.Kind == '[' {
		return "[" + readable.Count(len(n.Children)) + "]"
	}
	if len(n.Children) == 0 {
		return "{}"
	}
	return "{…}"
}

func gistOf(text string) string {
	if node := parseJSON(text, treeBytes); node != nil {
		return node.gist()
	}
	return oneLine(text)
}

// valuesOf is gistOf for a narrow place: a lone argument goes without its name.
func valuesOf(arguments string) string {
	if node := parseJSON(arguments, treeBytes); node != nil && len(node.Children) == 1 {
		return node.Children[0].gist()
	}
	return gistOf(arguments)
}
