package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/doors/terminal"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitPartial     = 3
	exitRegression  = 4
	exitInterrupted = 130
)

// exitError is a failure with its own exit code.
type exitError struct {
	code int
	error
}

// execute runs the command line, explains a failure, and returns the exit code.
func execute(ctx context.Context, root *cobra.Command) int {
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	code, text := exitFailed, err.Error()
	refusal, refused := errors.AsType[*apiclient.Error](err)
	switch exit, chosen := errors.AsType[exitError](err); {
	case chosen:
		code = exit.code
	case !parsed:
		code, text = exitUsage, fmt.Sprintf("%s\nSee `%s --help`.", text, cmd.CommandPath())
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		code, text = exitInterrupted, "interrupted"
	case refused && refusal.Status == http.StatusBadRequest:
		code = exitUsage
	case refused && refusal.Status == http.StatusUnauthorized:
		text += "\nThe key is that of --key, or else $" + auth.OwnerKeyEnv + ", or else the owner's in the folder of --data."
	}
	fmt.Fprintln(os.Stderr, "lenscol:", terminal.Safe(text))
	return code
}
