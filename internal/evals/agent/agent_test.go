package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheCauseOfACrashComesFirst(t *testing.T) {
	for complaints, cause := range map[string]string{
		"Traceback (most recent call last):\r\n  raise KeyError(k)\r\nKeyError: 'a'\r\n\r\nTraceback:\r\nshop.UserError: no order\r\n": ": shop.UserError: no order",
		"agent.js:1\nthrow new Error('x');\n^\n\nError: x\n    at onError (agent.js:1:7)\n\nNode.js v22.1.0\n":                         ": Error: x",
		"starting\npanic: no order\n\ngoroutine 1 [running]:\nmain.main()\n":                                                           ": panic: no order",
		"Error: it is first already\n": "",
		"broke\n":                      "",
	} {
		assert.Equal(t, cause, new(lastBytes(complaints)).cause())
	}
}
