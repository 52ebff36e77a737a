// Package onnxpb holds the fields of ONNX's messages that reading and writing a model
// needs. They are registered under lstmrt, so a program can link ONNX's own too.
package onnxpb

//go:generate protoc --go_out=. --go_opt=module=github.com/lstmrt/lstmrt/internal/onnxpb lstmrt/onnx.proto
