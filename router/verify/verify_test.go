package verify

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lenscol/lenscol/router/intent"
)

const (
	bridge  = "The council met on Tuesday to discuss the new bridge. It will cost 4,500,000 dollars and take three years. Residents worry about traffic."
	transit = "The city council met on Tuesday to discuss the new budget. Members voted 7-2 to raise the transit fund by 12 percent. " +
		"The mayor opposed the plan, citing debt. Construction on the new line begins in March 2027."
	german   = "Der Stadtrat hat am Dienstag über die neue Brücke gesprochen, und die Anwohner sorgen sich wegen des Verkehrs."
	each     = "Classify each of these as positive or negative:\n1. I love it\n2. I hate it"
	why      = "Classify as billing, bug or feature and explain why: I was charged twice"
	question = "Which is a prime?\nA. four\nB. nine\nC. seven"
	person   = `Extract with the schema {"type":"object","required":["name"],"properties":{"name":{"type":"string"},"age":{"type":"integer"}}}: Ann Lee is 31.`
	weather  = "Translate to French: The weather is nice today and we are going to the park."
)

func TestAnswer(t *testing.T) {
	for _, c := range []struct{ task, answer, fails string }{
		{"Summarize: " + bridge, "The council discussed a bridge costing 4500000 dollars over 3 years, and residents are worried.", ""},
		{"Summarize: " + bridge, "The council discussed a bridge costing 9 dollars.", "grounding"},
		{"Summarize: " + bridge, "Penguins dive for fish in cold seas.", "grounding"},
		{"Summarize in one sentence: " + bridge, "The council met. Residents worry.", "length"},
		{"Summarize in two bullets: " + bridge, "Summary:\n1. The council met.\n2. Residents worry.", ""},
		{"Summarize: " + bridge, " \n", "form"},
		{"Summarize: " + bridge, "I'm sorry, but I can't help with the council's bridge.", "form"},

		{"Summarize: " + transit, "Despite mayoral objections, councillors approved a 12% boost to transit funding, with building starting March 2027.", ""},
		{"Summarize: " + transit, "Despite mayoral objections, councillors approved a 15% boost to transit funding.", "grounding"},
		{"Summarize: " + transit, "A new study of city gardens finds that bees prefer lavender to roses.", "grounding"},
		{"Summarize and translate to German: " + bridge, german, ""},
		{"Summarize this, then translate it to German: " + bridge, german, ""},
		{"Summarize and translate to German: " + bridge, "The council met and the residents worry about the traffic.", "target_language"},

		{each, "1. positive\n2. negative", ""},
		{each, "Here they are:\n- I love it: **Positive**\n- I hate it: **Negative**", ""},
		{each, `["positive", "negative"]`, ""},
		{each, "positive", "label_in_set"},
		{each, "1. positive\n2. angry", "label_in_set"},
		{why, "Billing, because a double charge is about payment rather than a bug or a feature.", ""},
		{why, "feature\nIt asks for something new.", ""},
		{why, "billing", "complete"},
		{why, "It could be billing or a bug.", "label_in_set"},
		{"Classify as spam or not spam: hi", "Not spam.", ""},
		{"Classify as spam or not spam: hi", "I would say that it is not spam", ""},
		{"Classify as bug or billing: hi", "It is a **Bug**, not billing", ""},
		{"Classify as bug or billing: hi", "bug or billing", "label_in_set"},
		{"Classify as bug or billing: hi", "debugging", "label_in_set"},

		{weather, "Il fait beau aujourd'hui et nous allons au parc.", ""},
		{weather, "The weather is nice today and we are going to the park.", "target_language"},
		{weather, "Here is the translation that you asked for.", "target_language"},
		{weather, "Das Wetter ist heute schön und wir gehen in den Park.", "target_language"},
		{weather, "Hoy hace buen tiempo y vamos al parque con los niños.", "target_language"},
		{weather, "Сегодня хорошая погода", "target_language"},
		{"Translate to French: Good morning", "Bonjour", ""},
		{"Translate to French: Good morning", "Good morning", "target_language"},
		{"Translate to Spanish: Hello, how are you?", "Hola, ¿cómo estás?", ""},
		{"Translate to German: Thank you very much", "Vielen Dank", ""},
		{"Translate to English: Merci beaucoup", "Thank you very much", ""},
		{"Translate to Japanese: Tokyo Station", "東京駅", ""},
		{"Translate to Russian: Good morning", "Доброе утро", ""},

		{person, "```json\n{\"name\": \"Ann Lee\", \"age\": 31}\n```", ""},
		{person, `{"name": "Ann Lee", "age": "31"}`, "json_schema"},
		{person, `{"name": "Bob", "age": 31}`, "grounding"},
		{person, `{"name": "Ann Lee", "age": 3}`, "grounding"},
		{person, "Ann Lee", "json_schema"},
		{"Extract the fields due and sum: Pay $1,200.50 by March 5, 2027.", `{"due": "2027-03-05", "sum": 1200.5}`, ""},
		{"Extract the fields due and sum: Pay $1,200.50 by March 5, 2027.", `{"due": "2027-03-05"}`, "json_fields"},
		{"Extract the people: Ann met Bob in Oslo.", "People:\n- Ann\n- Bob", ""},
		{"Extract the people: Ann met Bob in Oslo.", "Ann, Bob and Carl", "grounding"},
		{"Extract the dates in ISO format: We meet on March 3rd, 2027.", "2027-03-03", ""},
		{"Extract the emails and summarize: Write to ann@example.com soon.", "ann@example.com\nAnn awaits a letter.", ""},
		{"Extract the emails: ann@example.com", "ann@example.org", "grounding"},

		{"Search for badger", "Badger is a store: https://example.com/b", ""},
		{"Search for badger", "Badger is a store.", "citations"},
		{"Search for badger", "See https://example.com/cats", "relevance"},
		{question, "Seven is odd.\n**Answer:** C", ""},
		{question, "Answer: F", "choice"},
		{question, "A prime has two divisors.", "choice"},
	} {
		verdict := Answer(intent.Parse(c.task, ""), c.answer, nil, "")
		failure, _ := verdict.Failure()
		assert.Equal(t, c.fails, failure.Name, "%s -> %s: %s", c.task, c.answer, failure.Detail)
		assert.True(t, c.fails != "" || len(verdict.NotChecked) > 0, "a pass must say what it leaves open: %s", c.task)
	}
}

func TestALabelIsDeliveredAsItWasGiven(t *testing.T) {
	assert.Equal(t, "Not Spam", Answer(intent.Parse("Classify as Spam or Not Spam: hi", ""), "Label: not spam.", nil, "").Answer)
}

func TestAllThatWasAskedForIsDelivered(t *testing.T) {
	for text, reply := range map[string]string{why: "billing\nIt is about a charge.", each: "positive\nnegative"} {
		assert.Equal(t, reply, Answer(intent.Parse(text, ""), reply, nil, "").Answer)
	}
}

func TestAgree(t *testing.T) {
	const capital, sum = "What is the capital of France?", "What is 6 times 7?"
	for _, c := range []struct {
		task, a, b string
		agree      bool
	}{
		{question, "The answer is (C).", "C", true},
		{question, "Not (A). Answer: c", "seven", true},
		{question, "Answer: A", "The answer is B", false},
		{capital, "Paris", "The capital of France is Paris.", true},
		{capital, "The capital of France is Lyon.", "The capital of France is Paris.", false},
		{capital, "It is not Paris", "Paris", false},
		{sum, "Six sevens make it.\nAnswer: 42", "6 times 7 is 42.0", true},
		{sum, "Answer: 42", "Answer: -42", false},
		{sum, "Answer: 4.2", "Answer: 2.4", false},
		{"Is 7 odd?", "Yes", "No", false},
		{"Which is larger, Mars or Venus?", "Mars", "Venus", false},
	} {
		assert.Equal(t, c.agree, Agree(intent.Parse(c.task, ""), c.a, c.b), c)
	}
}

func TestASchemaCannotReadFiles(t *testing.T) {
	assert.ErrorContains(t, CheckSchema(`{"type":"object","$ref":"file://`+t.TempDir()+`/other.json"}`), "only to itself")
}
