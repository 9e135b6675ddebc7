package badger

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	volume "github.com/shirou/gopsutil/v4/disk"

	"github.com/lenscol/lenscol/internal/storage/store"
)

// reserveBytes is never written into, so that Badger can flush and compact. Its files are mapped
// into memory, where a full disk is a fatal signal rather than an error.
const reserveBytes = 48 << 20

// disk decides whether there is room to write.
type disk struct {
	minFree int64
	measure func() (free, total int64, err error)
}

func diskOf(dir string, minFree int64) disk {
	return disk{minFree, func() (free, total int64, err error) {
		usage, err := volume.Usage(dir)
		if err != nil {
			return 0, 0, err
		}
		return int64(usage.Free), int64(usage.Total), nil
	}}
}

func (d disk) require(bytes int64) error {
	return d.requireOf(func(int64) int64 { return bytes })
}

// admit decides on a write. After new data there must be room to repack, and to rewrite an index of that size.
func (d disk) admit(bytes int64, newData bool, indexBytes int64) error {
	return d.requireOf(func(total int64) int64 {
		floor := int64(reserveBytes)
		if newData && d.minFree > 0 {
			floor = max(d.minFree, floor)
		} else if newData {
			floor = indexBytes + min(max(total/10, 2*reserveBytes), 512<<20)
		}
		return floor + 3*bytes // in the journal, in Badger's log and in a sorted file
	})
}

func (d disk) requireOf(need func(total int64) int64) error {
	free, total, err := d.measure()
	if err != nil {
		return fmt.Errorf("%w: cannot measure free disk space: %w", store.ErrUnavailable, err)
	}
	if needed := need(total); free < needed {
		return fmt.Errorf("%w, with %d MiB free and %d MiB needed", store.ErrLowDisk, free>>20, needed>>20)
	}
	return nil
}

// allocatedBytes counts blocks, because Badger's open logs are sparse.
func allocatedBytes(dir string) (int64, error) {
	var total int64
	err := filepath.WalkDir(dir+string(filepath.Separator), func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case err == nil:
			total += allocated(info)
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission): // just compacted away, or a volume's lost+found
		default:
			return err
		}
		return nil
	})
	return total, err
}
