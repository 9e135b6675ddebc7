//go:build !linux

package cpucache

func adviseHugePages([]byte) {}
