//go:build !linux

package badger

func (*Engine) boundMapped() error { return nil }
