package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/lenscol/lenscol/sdk"
)

// This file adds what the sdk package has no member for, in the form of the GenAI conventions.

type object = map[string]any

func setJSON(span sdk.ModelSpan, key string, value any) string {
	text, _ := json.Marshal(value) // of strings, bytes, lists and maps only
	span.SetAttributes(attribute.String(key, string(text)))
	return string(text)
}

// describeTools records the tools on offer, and returns their text.
func describeTools(span sdk.ModelSpan, tools map[string]tool) string {
	var definitions []object
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		properties := object{}
		for _, parameter := range tools[name].Parameters {
			properties[parameter] = object{"type": "string"}
		}
		definitions = append(definitions, object{
			"type": "function", "name": name, "description": tools[name].Description,
			"parameters": object{"type": "object", "properties": properties, "required": tools[name].Parameters},
		})
	}
	return setJSON(span, "gen_ai.tool.definitions", definitions)
}

func startSubagent(ctx context.Context, recorder *sdk.Recorder, name string) (context.Context, sdk.Step) {
	ctx, span := recorder.StartStep(ctx, "invoke_agent "+name)
	span.SetAttributes(attribute.String("gen_ai.operation.name", "invoke_agent"), attribute.String("gen_ai.agent.name", name))
	return ctx, span
}

type chartKey struct{}

func withChart(ctx context.Context) context.Context {
	return context.WithValue(ctx, chartKey{}, true)
}

// attachChart adds an image to the last message of a prompt of plain text, in a turn that has one.
func attachChart(ctx context.Context, span sdk.ModelSpan, messages []sdk.Message) {
	if ctx.Value(chartKey{}) == nil {
		return
	}
	prompt := make([]object, len(messages))
	for i, m := range messages {
		parts := []object{{"type": "text", "content": m.Text}}
		if i == len(messages)-1 {
			parts = append(parts, object{"type": "blob", "modality": "image", "mime_type": "image/png", "content": chart()})
		}
		prompt[i] = object{"role": m.Role, "parts": parts}
	}
	setJSON(span, "gen_ai.input.messages", prompt)
}

// chart draws seven bars, of which the fifth is short.
func chart() []byte {
	const height, pitch, gap = 140, 40, 12
	bars := []int{84, 92, 98, 104, 28, 108, 118}
	blue, orange := color.RGBA{59, 110, 200, 255}, color.RGBA{226, 125, 48, 255}
	picture := image.NewPaletted(image.Rect(0, 0, len(bars)*pitch+gap, height), color.Palette{color.White, blue, orange})
	for i, bar := range bars {
		fill := blue
		if bar == slices.Min(bars) {
			fill = orange
		}
		draw.Draw(picture, image.Rect(i*pitch+gap, height-bar, (i+1)*pitch, height), image.NewUniform(fill), image.Point{}, draw.Src)
	}
	var file bytes.Buffer
	_ = png.Encode(&file, picture) // a buffer takes every write
	return file.Bytes()
}
