package query

import (
	"net/url"
	"testing"
)

func TestFiltersWorkAsTyped(t *testing.T) {
	f := newFixture(t)
	f.send(
		span{turn: 1, id: rootID, start: noon, user: "Ada", session: "s-1", model: "priced", input: 1000, output: 1,
			attrs: map[string]any{"tags": []any{"refunds", "vip"}, "env": "staging", "tries": 3}},
		span{turn: 2, id: rootID, start: noon, user: "bo b", session: "S-2", failed: true, attrs: map[string]any{"tags": []any{"vip"}, "env": "a|b"}},
		span{turn: 3, id: rootID, start: noon, session: "t", model: "obscure", input: 10, output: 1, attrs: map[string]any{"tries": "12"}},
	)
	for typed, turns := range map[string][]int{
		"attr=tags=refunds": {1}, "attr:tags=vip": {2, 1}, "attr:tags=vip attr:tags=refunds": {1}, "attr:tags!=refunds": {3, 2},
		"attr=env!=staging": {3, 2}, "attr:env=staging|prod": {1}, "attr:env=a|b": {2}, "-attr:env": {3}, "attr:tries>3": {3}, "attr:tries<=3": {1},
		"outcome:failed outcome:timeout": {2}, "outcome:timeout,failed": {2}, "outcome!=failed": {3, 1},
		"user: ada": {1}, `User:ADA user:"bo b"`: {2, 1}, "user:ada user:Ada": {1}, "user:“bo b”": {2}, "-user:ada": {3, 2}, "user:!ada": {3, 2},
		"attr:tags=vip -user:ada": {2}, "session:s-1 session:t": {3, 1}, "prefix:s-": {2, 1}, "-model:priced -model:obscure": {2},
		"tokens>11": {1}, "tokens>=11": {3, 1}, "tokens:<11": {2}, "cost>$0": {1}, "min-tokens:12": {1}, "duration>1h": nil,
	} {
		values := url.Values{"q": {typed}}
		ReadSearchBox(values)
		f.same("the words left of "+typed, values.Get("q"), "")
		f.finds(values.Encode(), turns...)
	}
	for _, text := range []string{`"user: ada"`, "from: Oslo to: Cairo", "note:this", "http://x/?user=1", "a<b"} {
		values := url.Values{"q": {text}}
		ReadSearchBox(values)
		f.same("words", values, url.Values{"q": {text}})
	}
}

func TestEveryDescribedParameterIsRead(t *testing.T) {
	for _, p := range FilterParameters() {
		field := FieldOf(p.Name)
		value := map[FieldKind]string{Period: "1h", Time: "2026-03-01"}[field.Kind]
		if field.Choices != nil {
			value = field.Choices[0]
		} else if value == "" {
			value = "7"
		}
		f, err := ParseFilter(url.Values{p.Name: {value}})
		if err != nil || f.Text == "" && f.Range == "" && f.From.IsZero() && f.To.IsZero() && len(f.Conditions) != 1 {
			t.Errorf("%s=%s gave %+v, %v", p.Name, value, f, err)
		}
	}
}
