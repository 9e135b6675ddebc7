// Package ports finds loopback ports for programs that tests start.
package ports

import (
	"runtime"
	"syscall"
)

// Reserve returns a free port. On Linux it stays bound until release, without listening. A program that is told
// its number can still listen there, again and again, but no other that asks for a free port gets it.
func Reserve() (port int, release func(), err error) {
	syscall.ForkLock.RLock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(socket)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return 0, nil, err
	}
	release = func() { _ = syscall.Close(socket) }
	if port, err = bind(socket); err != nil || runtime.GOOS != "linux" { // other systems let no two sockets share an address
		release()
		release = func() {}
	}
	return port, release, err
}

func bind(socket int) (port int, err error) {
	if err := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, err
	}
	address, err := syscall.Getsockname(socket)
	if err != nil {
		return 0, err
	}
	return address.(*syscall.SockaddrInet4).Port, nil
}
