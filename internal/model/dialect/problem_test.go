package dialect

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAProblemKeepsTheReasonInsideAReply(t *testing.T) {
	for _, c := range [][2]string{
		{
			`Error running tool: {'tool_name': 'lookup_order', 'error': 'warehouse timed out for order EU56'}`,
			`Error running tool: {'tool_name': 'lookup_order', 'error': 'warehouse timed out for order …'}`,
		},
		{
			`Error code: 400 - {'error': {'message': "Invalid value: 'ada'. It can't pass 8192.", 'param': 'n', 'code': None}}`,
			`Error code: 400 - {'error': {'message': "Invalid value: …. It can't pass ….", …: …, 'code': None}}`,
		},
		{
			`529 {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"},"request_id":"req_01"}`,
			`529 {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"},…:…}`,
		},
		{`{"code": 429, "message": "", "user": "ada"}`, `{"code": 429, "message": "", …: …}`},
		{`KeyError: 'message'`, `KeyError: …`},
	} {
		assert.Equal(t, c[1], withoutVarying(c[0]))
	}
}
