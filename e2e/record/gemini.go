package main

import "fmt"

var generateContent = api{
	whole: func(s served) object { return lastCandidate(s, geminiParts(s)) },
	events: func(s served) []object {
		if s.calls != nil {
			return []object{lastCandidate(s, geminiParts(s))}
		}
		texts := chunks(s.text)
		first := object{"candidates": []object{{"content": object{"role": "model", "parts": []object{{"text": texts[0]}}}}}, "modelVersion": s.model}
		return []object{first, lastCandidate(s, []object{{"text": texts[1]}})}
	},
}

func geminiParts(s served) (parts []object) {
	if s.calls == nil {
		return []object{{"text": s.text}}
	}
	for _, c := range s.calls {
		parts = append(parts, object{"functionCall": object{"name": c.tool, "args": object{c.parameter: c.argument}}})
	}
	return parts
}

func lastCandidate(s served, parts []object) object {
	t := s.tokens
	return object{"responseId": fmt.Sprint("reply-", s.number), "modelVersion": s.model,
		"candidates": []object{{"content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": t.Input, "cachedContentTokenCount": t.CacheRead, "candidatesTokenCount": t.Output - t.Reasoning,
			"thoughtsTokenCount": t.Reasoning, "totalTokenCount": t.Input + t.Output}}
}
