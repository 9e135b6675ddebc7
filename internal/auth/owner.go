package auth

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// OwnerKeyEnv is the environment variable that holds the owner's key.
const OwnerKeyEnv = "LENS_API_KEY"

// OwnerKeyFile is where a data folder keeps the owner's key when OwnerKeyEnv is not set.
func OwnerKeyFile(directory string) string { return filepath.Join(directory, "owner.key") }

// ReadOwnerKey reads a data folder's key file, however an editor saved it.
func ReadOwnerKey(directory string) (string, error) {
	raw, err := os.ReadFile(OwnerKeyFile(directory))
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(raw), "\ufeff"))
	if secret == "" {
		return "", fmt.Errorf("%s is empty: delete it, and the server's next start makes a new key", OwnerKeyFile(directory))
	}
	return secret, nil
}

// EnsureOwnerKey reads a data folder's key file, and makes it first if there is none.
func EnsureOwnerKey(directory string) (string, error) {
	if secret, err := ReadOwnerKey(directory); !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return "", err
	}
	// The file appears whole or not at all, whenever the process is killed. CreateTemp's mode is 0600.
	file, err := os.CreateTemp(directory, "owner.key.*")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	secret := NewSecret()
	_, err = fmt.Fprintln(file, secret)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", err
	}
	return secret, os.Rename(file.Name(), OwnerKeyFile(directory))
}
