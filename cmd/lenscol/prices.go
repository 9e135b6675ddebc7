package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/report"
	"github.com/lenscol/lenscol/internal/model/price"
	"github.com/lenscol/lenscol/internal/pricing"
	"github.com/lenscol/lenscol/internal/query"
)

const pricesPath = "/api/v1/prices"

func newPricesCommand() *cobra.Command {
	cmd := remoteCommand(&cobra.Command{
		Use:   "prices",
		Short: "Print your own prices and the models that have none, or change them",
		Args:  cobra.NoArgs,
	}, func(ctx context.Context, r *remote, _ []string) error {
		var reply struct {
			pricing.Prices
			Unpriced []query.UnpricedModel `json:"unpriced"`
		}
		if err := r.JSON(ctx, http.MethodGet, pricesPath, nil, &reply.Prices); err != nil {
			return err
		}
		unpriced, err := get[query.UnpricedList](ctx, r, "/unpriced", nil)
		if reply.Unpriced = unpriced.Items; err != nil {
			return err
		}
		return r.print(reply, func() { report.Prices(r.screen, reply.Prices, reply.Unpriced) })
	})
	cmd.AddCommand(newSetPriceCommand(),
		remoteCommand(&cobra.Command{Use: "remove MODEL", Short: "Remove your own price of a model", Args: cobra.ExactArgs(1)},
			func(ctx context.Context, r *remote, args []string) error {
				return r.changePrices(ctx, http.MethodDelete, "/models/"+url.PathEscape(args[0]), nil)
			}),
		remoteCommand(&cobra.Command{
			Use:   "update FILE",
			Short: "Take in a newer price catalogue",
			Long:  "Take in a newer price catalogue: the data.json of pydantic's genai-prices, or a file of that form.",
			Example: `  curl -O https://raw.githubusercontent.com/pydantic/genai-prices/main/prices/new_data/v2/data.json
  lenscol prices update data.json`,
			Args: cobra.ExactArgs(1),
		}, updateCatalogue),
		remoteCommand(&cobra.Command{Use: "reset", Short: "Go back to the built-in catalogue", Args: cobra.NoArgs},
			func(ctx context.Context, r *remote, _ []string) error {
				return r.changePrices(ctx, http.MethodDelete, "/catalogue", nil)
			}),
	)
	return cmd
}

func newSetPriceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set MODEL",
		Short:   "Set your own price of a model, which corrects its old turns too",
		Example: "  lenscol prices set my-model --input 0.5 --output 2",
		Args:    cobra.ExactArgs(1),
	}
	var p price.Price
	cmd.Flags().Float64Var(&p.InputPerMTok, "input", 0, "`dollars` for a million input tokens")
	cmd.Flags().Float64Var(&p.OutputPerMTok, "output", 0, "`dollars` for a million output tokens")
	cmd.Flags().Float64Var(&p.CacheReadPerMTok, "cache-read", 0, "`dollars` for a million tokens read from the cache (default: as input)")
	cmd.Flags().Float64Var(&p.CacheWritePerMTok, "cache-write", 0, "`dollars` for a million tokens written to the cache (default: as input)")
	cmd.Flags().Float64Var(&p.CacheWrite1hPerMTok, "cache-write-1h", 0, "`dollars` for a million tokens cached for an hour (default: as any write)")
	cmd.Flags().Float64Var(&p.PerCall, "per-call", 0, "`dollars` for each call")
	cmd.MarkFlagsRequiredTogether("input", "output")
	cmd.MarkFlagsOneRequired("input", "per-call")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if _, err := p.Tariff(args[0]); err != nil {
			return err
		}
		return r.changePrices(ctx, http.MethodPut, "/models/"+url.PathEscape(args[0]), p)
	})
}

func updateCatalogue(ctx context.Context, r *remote, args []string) error {
	file, err := os.ReadFile(args[0])
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("there is no file %s", args[0])
	} else if err != nil {
		return err
	}
	catalogue, err := price.ParseCatalogue(file)
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return r.changePrices(ctx, http.MethodPut, "/catalogue", json.RawMessage(catalogue.Encode()))
}

func (r *remote) changePrices(ctx context.Context, method, route string, body any) error {
	var prices pricing.Prices
	if err := r.JSON(ctx, method, pricesPath+route, body, &prices); err != nil {
		return err
	}
	return r.print(prices, func() { report.Prices(r.screen, prices, nil) })
}
