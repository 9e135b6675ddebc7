package prose

import (
	"net/url"
	"regexp"
	"strings"

	"codeberg.org/readeck/go-readability/v2"
	"golang.org/x/net/html"
)

var markup = regexp.MustCompile(`(?i)<(?:!doctype html|html|body|div|p|article|main|a href|h1|ul|table)[\s>=]`)

// IsHTML reports whether text opens as a web page or a part of one.
func IsHTML(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "<") && markup.MatchString(Clip(text, 4096))
}

// Readable returns a page's main text without its menus and scripts, and any other text as it is.
func Readable(text string) string {
	if !IsHTML(text) {
		return text
	}
	var out strings.Builder
	article, err := readability.FromReader(strings.NewReader(text), nil)
	if err != nil || article.RenderText(&out) != nil {
		return ""
	}
	return strings.TrimSpace(out.String())
}

// Visible returns all that a page shows, and where its links lead, with relative ones resolved against
// base. Any other text is returned as it is.
func Visible(text, base string) (visible string, targets []string) {
	if !IsHTML(text) {
		return text, nil
	}
	baseURL, _ := url.Parse(base)
	var out strings.Builder
	hidden := false
	for tokens := html.NewTokenizer(strings.NewReader(text)); tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		if token.Type == html.TextToken {
			if !hidden {
				out.WriteString(token.Data + " ")
			}
			continue
		}
		hidden = token.Type == html.StartTagToken && (token.Data == "script" || token.Data == "style")
		for _, attr := range token.Attr {
			if token.Data != "a" || attr.Key != "href" || attr.Val == "" || attr.Val[0] == '#' {
				continue
			}
			target, err := url.Parse(strings.TrimSpace(attr.Val))
			if err != nil || target.Scheme == "javascript" {
				continue
			}
			if base != "" && baseURL != nil {
				target = baseURL.ResolveReference(target)
			}
			targets = append(targets, target.String())
		}
	}
	return out.String(), targets
}
