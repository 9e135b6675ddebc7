package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/apiclient"
)

func newMCPLensCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "lens", Short: "Let a coding agent search and read the turns of the key's instance", Args: cobra.NoArgs}
	flags := apiclient.AddFlags(cmd)
	cmd.Flag("instance").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flag("instance").Changed {
			return errors.New("MCP shows the key's own instance: give a key of that instance in place of --instance")
		}
		client, err := flags.Client()
		if err != nil {
			return err
		}
		return relayMCP(cmd.Context(), client.URL+"/mcp", client.Key)
	}
	return cmd
}
