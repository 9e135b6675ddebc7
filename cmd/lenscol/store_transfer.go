package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lenscol/lenscol/internal/doors/apiclient"
	"github.com/lenscol/lenscol/internal/storage/store"
	"github.com/lenscol/lenscol/internal/storage/store/badger"
	"github.com/lenscol/lenscol/internal/storage/transfer"
)

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save every instance of a running server to a file",
		Long: "Save every instance of a running server to a file, with its keys and router state. It needs the owner's key.\n\n" +
			"Given --data, and neither --url nor LENS_URL, it reads the folder itself if no server has it open.",
		Args: cobra.ExactArgs(1),
	}
	flags := apiclient.AddFlags(cmd)
	cmd.PersistentFlags().Lookup("instance").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		data, url := cmd.Flag("data"), cmd.Flag("url")
		// With a server named, the folder is only where the key is.
		folderOnly := data.Changed && !url.Changed && os.Getenv(apiclient.URLEnv) == ""
		source := "the folder " + data.Value.String()
		size, err := saveBackup(args[0], func(w io.Writer) error {
			if folderOnly {
				if err := backUpFolder(cmd.Context(), data.Value.String(), w); !errors.Is(err, badger.ErrLocked) && !errors.Is(err, badger.ErrNoStore) {
					return err
				}
			}
			source = "the running server"
			return downloadBackup(cmd.Context(), flags, w)
		})
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Saved %s to %s: %s.\n", source, args[0], describeSize(size))
		}
		return err
	}
	return cmd
}

func backUpFolder(ctx context.Context, data string, w io.Writer) error {
	return withSoundStore(ctx, data, func(engine store.Engine) error { return transfer.Backup(ctx, engine, w) })
}

func downloadBackup(ctx context.Context, flags *apiclient.Flags, w io.Writer) error {
	client, err := flags.Client()
	if err != nil {
		return err
	}
	reply, err := client.Do(ctx, http.MethodGet, "/api/v1/backup", nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if _, err := io.Copy(w, reply.Body); err != nil {
		return fmt.Errorf("the backup broke off; if the server ended it, its log says why: %w", err)
	}
	return nil
}

// saveBackup replaces the file only once the new backup is on disk and reads back whole.
func saveBackup(path string, write func(io.Writer) error) (store.Size, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return store.Size{}, fmt.Errorf("%s is a folder or a device: name a file", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return store.Size{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	bar := &progress{bytes: true}
	defer bar.clear()
	if err := write(io.MultiWriter(file, &meter{bar: bar, stage: "Saving"})); err != nil {
		return store.Size{}, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return store.Size{}, err
	}
	size, err := transfer.Check(io.TeeReader(file, &meter{bar: bar, stage: "Checking"}))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return store.Size{}, err
	}
	return size, os.Rename(file.Name(), path)
}

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restore FILE", Short: "Restore a backup into a new data folder or MongoDB database", Args: cobra.ExactArgs(1)}
	flags := addStoreFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		backup, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer backup.Close()
		return withDestination(cmd.Context(), flags.data, flags.uri(), func(to store.Engine) error {
			bar := &progress{bytes: true}
			size, err := transfer.Restore(cmd.Context(), backup, to, bar.show)
			bar.clear()
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Restored %s.\n", describeSize(size))
			}
			return err
		})
	}
	return cmd
}

func newMigrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate --data FOLDER --mongodb URI",
		Short: "Copy a stopped server's data folder into a new MongoDB database",
		Long:  "Copy a stopped server's data folder into a new MongoDB database, and compare the two.\n\nIf it is interrupted, run it again to carry on.",
		Args:  cobra.NoArgs,
	}
	flags := addStoreFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, uri := cmd.Context(), cmp.Or(flags.mongodb, os.Getenv(mongoEnv))
		if uri == "" {
			return errors.New("name the destination with --mongodb or $" + mongoEnv)
		}
		return withSoundStore(ctx, flags.data, func(from store.Engine) error {
			return withDestination(ctx, "", uri, func(to store.Engine) error {
				bar := &progress{bytes: true}
				size, err := transfer.Migrate(ctx, from, to, bar.show)
				bar.clear()
				if err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "Copied %s. The database holds exactly what the folder does.\n", describeSize(size))
				}
				return err
			})
		})
	}
	return cmd
}

func describeSize(size store.Size) string {
	return fmt.Sprintf("%s entries, %s before compression", humanize.Comma(size.Entries), humanize.Bytes(uint64(size.Bytes)))
}
