package badger

import "io/fs"

func allocated(info fs.FileInfo) int64 {
	return info.Size()
}

// syncFolder does nothing: Windows cannot sync a folder.
func syncFolder(string) error {
	return nil
}
