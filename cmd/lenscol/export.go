package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/terminal"
)

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [WORDS...]",
		Short: "Write turns as OTLP, as chats for an evaluation set, or as CSV or Parquet",
		Example: `  lenscol export -o all.pb.zst
  lenscol export --format chat --feedback 'helpful=1' -o good.jsonl
  lenscol export --range 7d -o turns.csv`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	params := addParameters(cmd, turnFilters,
		parameter{flag: "format", name: "format", usage: "the `format`: otlp (JSON Lines), protobuf, chat, csv or parquet (default by the file's name, or else otlp)"},
		parameter{flag: "of", name: "of", usage: "in csv and parquet, write a row for each of these `things`: turns or calls (default turns)"})
	output := cmd.Flags().StringP("output", "o", "-", "the `file` to write, compressed if its name ends in .gz or .zst")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if !params.Has("format") {
			params.Set("format", formatOf(*output))
		}
		toTerminal := *output == "-" && terminal.Is(cmd.OutOrStdout())
		if format := strings.ToLower(params.Get("format")); toTerminal && (format == "protobuf" || format == "parquet") {
			return exitError{exitUsage, errors.New(format + " is not text: name a file with --output, or redirect the output")}
		}
		reply, err := r.Do(ctx, http.MethodGet, r.path("/export", withWords(params, args)), nil)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if toTerminal {
			return showExport(cmd.OutOrStdout(), reply.Body)
		}

		written := &meter{bar: &progress{bytes: true}, stage: "Exporting"}
		download := func(w io.Writer) error {
			defer written.bar.clear()
			_, err := io.Copy(io.MultiWriter(w, written), reply.Body)
			return incomplete(err)
		}
		if *output == "-" {
			return download(cmd.OutOrStdout())
		}
		if err := saveExport(*output, download); err != nil {
			return err
		}
		saved, err := os.Stat(*output)
		if err != nil {
			return err
		}
		return r.print(map[string]any{"file": *output, "bytes": saved.Size()}, func() {
			r.say(fmt.Sprintf("Exported %s to %s.", humanize.Bytes(uint64(saved.Size())), *output))
		})
	})
}

// formatOf goes by a file's extension, which that of its compression may follow.
func formatOf(path string) string {
	name := strings.ToLower(path)
	for _, compression := range []string{".gz", ".zst"} {
		name = strings.TrimSuffix(name, compression)
	}
	return cmp.Or(map[string]string{".csv": "csv", ".pb": "protobuf", ".parquet": "parquet"}[filepath.Ext(name)], "otlp")
}

func incomplete(err error) error {
	if err != nil {
		return fmt.Errorf("the export broke off: %w", err)
	}
	return nil
}

func showExport(screen io.Writer, export io.Reader) error {
	for lines := bufio.NewReader(export); ; {
		line, err := lines.ReadString('\n')
		if err == nil {
			_, err = io.WriteString(screen, terminal.Safe(line))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return incomplete(err)
		}
	}
}

// saveExport replaces a file only with a whole export.
func saveExport(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a folder, a link or a device: name a file, or redirect the output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := errors.Join(writeCompressed(file, filepath.Ext(path), write), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func writeCompressed(file io.Writer, extension string, write func(io.Writer) error) (err error) {
	var packer io.WriteCloser
	switch strings.ToLower(extension) {
	case ".gz":
		packer = gzip.NewWriter(file)
	case ".zst":
		if packer, err = zstd.NewWriter(file); err != nil {
			return err
		}
	default:
		return write(file)
	}
	return errors.Join(write(packer), packer.Close())
}
