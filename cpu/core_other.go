//go:build !linux

package cpu

// Only on Linux do helpers choose their cores.

func currentCore() int32 { return noCore }

func yieldCore() {}

func leaveCore(int32) {}
