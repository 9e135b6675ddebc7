package web

import (
	"context"
	"io"
	"regexp"

	"github.com/a-h/templ"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// converter has no parser for HTML or for link definitions. Both then stay as the text that the model
// saw, where other renderers would hide them.
var converter = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(starsOnly{parser.NewEmphasisParser()}, 500),
		),
		parser.WithASTTransformers(util.Prioritized(lowerHeadings{}, 100)),
	)),
	goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
	goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(links{}, 100))),
)

func markdown(source string) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error { return converter.Convert([]byte(source), w) })
}

// starsOnly leaves underscores alone, which agents write in names such as __init__.
type starsOnly struct{ parser.InlineParser }

func (starsOnly) Trigger() []byte { return []byte{'*'} }

// lowerHeadings puts a message's headings below those of the page.
type lowerHeadings struct{}

func (lowerHeadings) Transform(root *ast.Document, _ text.Reader, _ parser.Context) {
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // the walk returns no error
		if heading, ok := node.(*ast.Heading); ok && entering {
			heading.Level = min(heading.Level+2, 6)
		}
		return ast.WalkContinue, nil
	})
}

var (
	webAddress  = regexp.MustCompile(`(?i)^https?://`)
	inlineImage = regexp.MustCompile(`(?i)^data:image/(png|jpe?g|gif|webp|avif);base64,`)
)

// links renders links and images. Only a web address is followed, and only an inline image is shown.
type links struct{}

func (links) RegisterFuncs(funcs renderer.NodeRendererFuncRegisterer) {
	funcs.Register(ast.KindLink, func(w util.BufWriter, _ []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
		return writeLink(w, node, string(node.(*ast.Link).Destination), "", entering)
	})
	funcs.Register(ast.KindImage, func(w util.BufWriter, _ []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
		address := string(node.(*ast.Image).Destination)
		if !inlineImage.MatchString(address) {
			return writeLink(w, node, address, "Image, not fetched: ", entering)
		}
		if !entering {
			return ast.WalkContinue, nil
		}
		_, err := w.WriteString(`<img alt="An image in the message" src="` + templ.EscapeString(address) + `">`)
		return ast.WalkSkipChildren, err
	})
}

func writeLink(w util.BufWriter, node ast.Node, address, prefix string, entering bool) (ast.WalkStatus, error) {
	escaped := templ.EscapeString(address)
	start, end := prefix, " ("+escaped+")"
	if webAddress.MatchString(address) {
		start, end = `<a target="_blank" rel="noreferrer" href="`+escaped+`" title="`+escaped+`">`+prefix, "</a>"
		if !node.HasChildren() {
			start += escaped
		}
	}
	if !entering {
		start = end
	}
	_, err := w.WriteString(start)
	return ast.WalkContinue, err
}
