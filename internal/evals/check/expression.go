package check

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"

	"github.com/lenscol/lenscol/internal/query"
)

// variables are what an expression can name. A figure that is not known is nil, which cannot be compared.
type variables struct {
	Input      string     `expr:"input"`
	Output     string     `expr:"output"`
	Expected   any        `expr:"expected"`
	Metadata   any        `expr:"metadata"`
	Outcome    string     `expr:"outcome"`
	Agent      string     `expr:"agent"`
	User       string     `expr:"user"`
	DurationMs any        `expr:"durationMs"`
	CostUSD    any        `expr:"costUsd"`
	Tokens     any        `expr:"tokens"`
	ModelCalls int64      `expr:"modelCalls"`
	Models     []string   `expr:"models"`
	Tools      []string   `expr:"tools"`
	Findings   []string   `expr:"findings"`
	Calls      []toolCall `expr:"calls"`
	Documents  []string   `expr:"documents"`
	// InTime is called at each step of a loop.
	InTime func() (bool, error) `expr:"_inTime"`
}

var depthOfVariable = map[string]query.Depth{"input": query.ToAnswer, "output": query.ToAnswer, "calls": query.ToMessages, "documents": query.ToDocuments}

// An expression is small, has this long, and has no way to hand a value on twice, as let, map and reduce do. So it
// cannot grow a value by doubling it.
const (
	expressionNodes = 300
	expressionTime  = time.Second
)

var builtins = strings.Fields(`all any one none count filter find sum mean median min max len first last keys values
	abs round floor ceil int float string type trim trimPrefix trimSuffix upper lower split indexOf hasPrefix hasSuffix fromJSON`)

// reviewer notes what an expression names, and has each loop look at the clock.
type reviewer struct {
	names map[string]bool
	err   error
}

func (r *reviewer) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		r.names[n.Value] = true
	case *ast.VariableDeclaratorNode:
		r.err = errors.New("it cannot use let")
	case *ast.BuiltinNode:
		if !slices.Contains(builtins, n.Name) {
			r.err = errors.New("it cannot use " + n.Name)
		}
	case *ast.PredicateNode:
		n.Node = &ast.SequenceNode{Nodes: []ast.Node{&ast.CallNode{Callee: &ast.IdentifierNode{Value: "_inTime"}}, n.Node}}
	}
}

var errNoScore = errors.New("it must give true, false or a number")

func expression(source string) (_ rule, depth query.Depth, _ error) {
	review := &reviewer{names: map[string]bool{}}
	program, err := expr.Compile(source, expr.Env(variables{}), expr.Patch(review), expr.MaxNodes(expressionNodes), expr.Optimize(false))
	if err == nil && review.names["$env"] {
		err = errors.New("it cannot use $env")
	} else if err == nil && slices.Contains([]reflect.Kind{reflect.String, reflect.Slice, reflect.Map}, program.Node().Type().Kind()) {
		err = errNoScore
	}
	if err = cmp.Or(review.err, err); err != nil {
		return nil, 0, fmt.Errorf("is not a usable expression: %s", firstLine(err))
	}
	for name := range review.names {
		depth = max(depth, depthOfVariable[name])
	}
	return func(c *Case) (Verdict, error) {
		all, err := variablesOf(c, review.names)
		if err != nil {
			return Verdict{}, err
		}
		result, err := expr.Run(program, all)
		if err != nil {
			return Verdict{}, fmt.Errorf("the expression failed: %s", firstLine(err))
		}
		switch value := reflect.ValueOf(result); {
		case value.Kind() == reflect.Bool:
			return verdict(value.Bool(), ""), nil
		case value.CanInt():
			return Verdict{Value: float64(value.Int())}, nil
		case value.CanFloat() && !math.IsNaN(value.Float()) && !math.IsInf(value.Float(), 0):
			return Verdict{Value: value.Float()}, nil
		}
		return Verdict{}, fmt.Errorf("the expression failed: %w", errNoScore)
	}, depth, nil
}

// firstLine leaves out the library's drawing of where the fault is.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

func variablesOf(c *Case, named map[string]bool) (v variables, err error) {
	deadline := time.Now().Add(expressionTime)
	v = variables{
		Input: c.Question.Text, Output: c.Answer.Text, Outcome: string(c.Outcome), Agent: c.AgentID, User: c.UserID,
		ModelCalls: c.ModelCalls, Models: c.Models, Tools: c.Tools, Findings: c.Findings, Documents: c.Documents,
		InTime: func() (bool, error) {
			if time.Now().After(deadline) {
				return false, fmt.Errorf("it took longer than %s", expressionTime)
			}
			return true, nil
		},
	}
	if c.DurationMs != nil {
		v.DurationMs = *c.DurationMs
	}
	if c.CostUSD != nil {
		v.CostUSD = *c.CostUSD
	}
	if c.Tokens.Total > 0 {
		v.Tokens = c.Tokens.Total
	}
	if c.Item != nil && c.Item.Expected != nil {
		v.Expected = parsed(string(c.Item.Expected))
	}
	if c.Item != nil && c.Item.Metadata != nil {
		v.Metadata = parsed(string(c.Item.Metadata))
	}
	if named["calls"] {
		v.Calls = callsIn(c.Messages)
	}
	if named["input"] {
		err = readable("the question", c.Question)
	}
	if named["output"] {
		err = cmp.Or(err, readable("the answer", c.Answer))
	}
	return v, err
}
