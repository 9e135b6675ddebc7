package price

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// find returns the tariff of the model that answered, or else of the one that was asked for, or nil.
func (c *Catalogue) find(o Offer) *Tariff {
	if selfHosted.MatchString(strings.ToLower(o.Provider)) {
		return nil
	}
	seller := cmp.Or(c.providerAt(o.Host), c.provider(o.Provider))
	names := []string{o.Model, o.RequestedModel}
	if bedrockID.MatchString(o.RequestedModel) { // only it tells a global call from a regional one
		slices.Reverse(names)
	}
	for _, name := range names {
		if p, m := c.listing(seller, strings.ToLower(strings.TrimSpace(name))); m != nil {
			return m.tariff(p, o)
		}
	}
	return nil
}

var (
	// selfHosted matches the servers that people run themselves, and ownWeights the names that models have there.
	selfHosted = regexp.MustCompile(`^(ollama|(hosted_)?vllm|lm_?studio|llama[._-]?cpp|sglang)`)
	ownWeights = regexp.MustCompile(`:(latest|[\d.]+[bm]\b)|distill|gguf|gpt-oss`)
	bedrockID  = regexp.MustCompile(`(^|/)([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|deepseek|openai|qwen)\.[a-z]`)
)

// clients are the providers whose client libraries are used to call others.
var clients = []string{"openai", "anthropic"}

// soleMakers are the providers whose models nobody else runs, and resellers pass on at the same price.
var soleMakers = []string{"openai", "anthropic", "google", "x-ai"}

// listing finds a model at its seller, which may be nil, or else at the provider that its name tells of.
func (c *Catalogue) listing(seller *provider, name string) (*provider, *model) {
	if name == "" {
		return nil, nil
	}
	if seller == nil || slices.Contains(clients, seller.ID) {
		if at := strings.IndexAny(name, "/:"); at > 0 {
			if selfHosted.MatchString(name[:at]) {
				return nil, nil
			}
			if named := c.provider(name[:at]); named != nil {
				if p, m := c.listing(named, name[at+1:]); m != nil {
					return p, m
				}
			}
		}
		if aws := c.provider("aws"); aws != nil && bedrockID.MatchString(name) {
			seller = aws
		}
	}
	forms := append(plainerForms(name), name+"-preview")
	if m := c.modelOf(seller, forms); m != nil {
		return seller, m
	}
	if ownWeights.MatchString(name) {
		return nil, nil
	}
	for _, maker := range c.Providers {
		sells := seller == nil || slices.Contains(clients, seller.ID) || slices.Contains(soleMakers, maker.ID)
		if sells && (maker.ID == "openai" || slices.ContainsFunc(forms, maker.ModelMatch.holds)) {
			if m := c.modelOf(maker, forms); m != nil {
				return maker, m
			}
		}
	}
	return nil, nil
}

// modelOf returns a provider's model for the first form of a name that has one.
func (c *Catalogue) modelOf(seller *provider, forms []string) *model {
	if seller == nil {
		return nil
	}
	lists := []*provider{seller}
	for _, id := range seller.Fallbacks {
		if fallback := c.provider(id); fallback != nil {
			lists = append(lists, fallback)
		}
	}
	for _, form := range forms {
		for _, list := range lists {
			if i := slices.IndexFunc(list.Models, func(m *model) bool { return m.Match.holds(form) }); i >= 0 {
				return list.Models[i]
			}
		}
	}
	return nil
}

func (c *Catalogue) providerAt(host string) *provider {
	for _, p := range c.Providers {
		if host != "" && p.api != nil && p.api.MatchString("https://"+host+"/") {
			return p
		}
	}
	return nil
}

// provider reads a provider's name in any of the spellings that libraries give it. It may return nil.
func (c *Catalogue) provider(name string) *provider {
	name = strings.ToLower(name)
	id := letters(name)
	if strings.HasPrefix(id, "az") {
		id = "azure"
	}
	for _, p := range c.Providers {
		if own := letters(p.ID); own == id || own+"ai" == id || own == id+"ai" {
			return p
		}
	}
	for _, p := range c.Providers {
		if name != "" && p.ProviderMatch.holds(name) && (p.ID != "anthropic" || !hostsClaude.MatchString(name)) {
			return p
		}
	}
	return nil
}

// hostsClaude matches names such as "anthropic.bedrock" and "vertex.anthropic", where the cloud sets the price.
var hostsClaude = regexp.MustCompile(`bedrock|vertex`)

var separators = strings.NewReplacer("-", "", "_", "", ".", "", " ", "")

func letters(name string) string { return separators.Replace(name) }

// decorations are dropped from a name one after another. What is left after any of them is still the
// same model, so "gpt-4o-mini" never gets the price of "gpt-4o".
var decorations = []*regexp.Regexp{
	regexp.MustCompile(`^.*/|^(openai|anthropic|google[a-z-]*|azure|mistral|xai|deepseek|bedrock):`),
	regexp.MustCompile(`^((us|eu|apac|au|jp|global|us-gov)[.-])?anthropic[.-]`),
	regexp.MustCompile(`(-v\d+)?:\d+$|-v\d$|\[1m\]$`),
	regexp.MustCompile(`(-v\d)?[-@](\d{4}-\d\d-\d\d|\d{8}|\d\d-\d\d|\d\d-\d{4}|00\d|latest|default)$`),
	regexp.MustCompile(`-preview$`),
}

// plainerForms returns a name, and then what is left of it as each decoration is dropped.
func plainerForms(name string) []string {
	forms := []string{name}
	for _, decoration := range decorations {
		forms = append(forms, decoration.ReplaceAllLiteralString(forms[len(forms)-1], ""))
	}
	return slices.Compact(forms)
}
