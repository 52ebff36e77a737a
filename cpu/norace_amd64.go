//go:build !race && !noasm

package cpu

func announce(*job, int) {}

func announceUnwinding(*unwinding) {}

func announceRead([]float32) {}

func announceWrite(...[]float32) {}
