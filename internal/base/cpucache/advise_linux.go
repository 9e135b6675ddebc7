package cpucache

import (
	"runtime"
	"syscall"
	"unsafe"
)

// adviseHugePages takes its advice back once the memory is collected, or the kernel would keep whatever comes there
// next in whole huge pages. It ignores errors: a kernel without them is only slower.
func adviseHugePages(memory []byte) {
	_ = syscall.Madvise(memory, syscall.MADV_HUGEPAGE)
	size := uintptr(len(memory))
	runtime.AddCleanup(&memory[0], func(address uintptr) {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, address, size, syscall.MADV_NOHUGEPAGE)
	}, uintptr(unsafe.Pointer(&memory[0])))
}
