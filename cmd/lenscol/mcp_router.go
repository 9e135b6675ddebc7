package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/extension/lensstore"
	"github.com/lenscol/lenscol/internal/auth"
	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/router"
)

const routerURLEnv = "LENS_ROUTER_URL"

func newMCPRouterCommand() *cobra.Command {
	var url, key, data string
	cmd := &cobra.Command{
		Use: "router", Short: "Let an agent hand tasks to the router, with the four ATL tools", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if key == "" {
				if key, err = apiclient.OwnerKey(data); err != nil {
					return err
				}
			}
			if !strings.Contains(url, "://") {
				url = "http://" + url
			}
			return relayMCP(cmd.Context(), strings.TrimSuffix(strings.TrimRight(url, "/"), "/mcp")+"/mcp", key)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&url, "url", cmp.Or(os.Getenv(routerURLEnv), "http://"+router.DefaultEndpoint), "the router's address, or $"+routerURLEnv)
	flags.StringVar(&key, "key", "", "a key of scope full (default $"+auth.OwnerKeyEnv+", or else the owner's key in the data folder)")
	flags.StringVar(&data, "data", lensstore.DefaultDirectory, "the server's data `folder`, in which to look for the owner's key")
	return cmd
}
