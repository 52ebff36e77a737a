// Package oippb holds the messages of the Open Inference Protocol, and of Triton's
// streaming call. They are registered under lstmrt, so a program can link the protocol's own too.
package oippb

//go:generate protoc --go_out=. --go_opt=module=github.com/lstmrt/lstmrt/internal/oippb lstmrt/oip.proto

// Service is the name by which clients call the gRPC service.
const Service = "inference.GRPCInferenceService"
