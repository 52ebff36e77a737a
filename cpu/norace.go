//go:build !race && !noasm && (amd64 || arm64)

package cpu

func announce(*job, int) {}

func announceUnwinding(*unwinding) {}

func announceRead([]float32) {}

func announceWrite(...[]float32) {}
