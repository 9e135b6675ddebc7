package tracefile

import (
	"encoding/csv"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lenscol/lenscol/internal/ingest/langfuserow"
)

func (f *found) Events(_ Place, events []langfuserow.Event) error {
	for _, event := range events {
		f.events = append(f.events, gjson.ParseBytes(must(event.Encode("1"))))
	}
	return nil
}

// facts lists the events of a type by some members of their bodies.
func (f *found) facts(eventType, members string) (facts []string) {
	for _, event := range f.events {
		if event.Get("type").Str == eventType {
			facts = append(facts, event.Get("body.["+members+"]|@ugly").Raw)
		}
	}
	return facts
}

func langfuseFile(name string) string { return string(must(os.ReadFile("testdata/langfuse/" + name))) }

func TestEachOfLangfusesFormsGivesTheSameCall(t *testing.T) {
	table := langfuseFile("observations.csv")
	var resaved strings.Builder
	spreadsheet := csv.NewWriter(&resaved)
	spreadsheet.Comma, spreadsheet.UseCRLF = ';', true
	require.NoError(t, spreadsheet.WriteAll(must(csv.NewReader(strings.NewReader(table)).ReadAll())))
	line := langfuseFile("observations.jsonl")
	for name, file := range map[string]string{
		"the download of version 3": langfuseFile("download.json"),
		"the download of version 4": `{"observations":[` + line + `],"scores":[]}`,
		"JSON Lines":                line,
		"JSON":                      "[" + strings.TrimSpace(line) + "]",
		"a page of the API":         `{"data":[` + line + `],"meta":{"cursor":null}}`,
		"blob storage":              langfuseFile("blob.jsonl"),
		"CSV":                       table,
		"CSV with CR alone":         strings.ReplaceAll(table, "\n", "\r"),
		"CSV from a spreadsheet":    "\ufeffsep=;\r\nMy export\r\n\r\n" + resaved.String() + ";;;\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, file)
			require.Empty(t, got.problems)
			assert.Equal(t, []string{`["c1","t1","GENERATION","2026-03-01T12:00:00.25Z","gpt-4o",12,3,0.5,2,"Sunny."]`},
				got.facts("observation-create", "id,traceId,type,startTime,model,usageDetails.input,usageDetails.output,costDetails.total,promptVersion,output"))
			assert.Equal(t, []string{`["t1","trips","ada",["beta"]]`}, got.facts("trace-create", "id,name,userId,tags"))
		})
	}
}

func TestLangfusesScores(t *testing.T) {
	const members = "traceId,observationId,name,value"
	assert.Equal(t, []string{`["t1",null,"quality",0.5]`}, read(t, langfuseFile("download.json")).facts("score-create", members))
	for _, name := range []string{"observations.jsonl", "observations.csv"} {
		assert.Equal(t, []string{`["t1","c1","result",1]`, `["t1","c1","tone","calm"]`}, read(t, langfuseFile(name)).facts("score-create", members), name)
	}
	table := "id,traceId,timestamp,source,name,dataType,value,stringValue\n" +
		"s1,t1,2026-03-01 12:00:00,API,quality,NUMERIC,0.5,\ns2,t1,2026-03-01 12:00:00,API,tone,CATEGORICAL,0,7\n" +
		"s3,t1,1/3/2026,API,quality,NUMERIC,1,\ns4,t1,2026-03-01,API,quality,NUMERIC,\"0,5\",\ns5,t1\n"
	got := read(t, table)
	assert.Equal(t, []string{`["t1",null,"quality",0.5]`, `["t1",null,"tone","7"]`}, got.facts("score-create", members))
	assert.Equal(t, []string{
		`line 4: the score "s3" is left out: its timestamp is "1/3/2026", which is not a time such as 2026-01-31T09:30:00Z`,
		`line 5: the score "s4" is left out: its value is "0,5", which is not a number`,
		`line 6: a row is left out: the header has 8 columns, and it has 2`,
	}, got.problems)
}

func TestAToolIsKnownByTheAttributesThatLangfuseKept(t *testing.T) {
	file := strings.NewReplacer("GENERATION", "SPAN", `"plan":"pro"`, `"attributes":{"tool.name":"forecast"}`).Replace(langfuseFile("observations.jsonl"))
	assert.Equal(t, []string{`["TOOL","forecast"]`}, read(t, file).facts("observation-create", "type,name"))
}

func TestWhatALangfuseRowHoldsIsNotImported(t *testing.T) {
	got := read(t, strings.Replace(langfuseFile("observations.jsonl"), `"Sunny."`, spanJSON("a"), 1))
	assert.Empty(t, got.names)
	assert.Len(t, got.facts("observation-create", "id"), 1)
}
