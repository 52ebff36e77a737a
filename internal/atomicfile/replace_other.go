//go:build !linux

package atomicfile

var replace = replaceByName
