package cpucache

import "syscall"

func adviseHugePages(memory []byte) {
	_ = syscall.Madvise(memory, syscall.MADV_HUGEPAGE) // a kernel without them is only slower
}
