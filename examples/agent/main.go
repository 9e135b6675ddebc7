// Command agent is a bookshop's support agent that records its turns in lenscol. Its model is a
// script, so it needs no provider key.
//
//	go run ./examples/agent
//	go run ./examples/agent "Where is order 1042?" "Do you ship abroad?"
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/lenscol/lenscol/sdk"
)

var usualQuestions = []string{
	"Where is order 1042?",
	"Can I return a book that arrived damaged?",
	"What about order 9999?",
}

func main() {
	endpoint := flag.String("endpoint", "", "lenscol's OTLP/HTTP address (default http://127.0.0.1:4318)")
	session := flag.String("session", "chat-"+strings.ToLower(rand.Text()[:6]), "the conversation's id")
	flag.Parse()
	questions := flag.Args()
	if len(questions) == 0 {
		questions = usualQuestions
	}
	if err := converse(context.Background(), *endpoint, *session, questions); err != nil {
		log.Fatal(err)
	}
}

func converse(ctx context.Context, endpoint, session string, questions []string) error {
	recorder, shutdown, err := sdk.Connect(ctx, sdk.Config{Endpoint: endpoint, Key: os.Getenv("LENS_API_KEY"), Service: "bookshop"})
	if err != nil {
		return err
	}
	support := agent{recorder: recorder, session: session}
	for _, question := range questions {
		fmt.Printf("> %s\n%s\n\n", question, support.answer(ctx, question))
	}
	if err := shutdown(ctx); err != nil {
		return fmt.Errorf("the turns were not recorded; is `lenscol serve` running? %w", err)
	}
	fmt.Printf("Recorded the session %s.\n", session)
	return nil
}
