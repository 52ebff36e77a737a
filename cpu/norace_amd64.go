//go:build !race && !noasm

package cpu

func announce(*job, int) {}

func announceWrite([]float32) {}
