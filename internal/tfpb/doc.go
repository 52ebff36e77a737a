// Package tfpb holds the fields of TensorFlow's messages that reading a checkpoint
// needs. They are registered under lstmrt, so a program can link TensorFlow's own too.
package tfpb

//go:generate protoc --go_out=. --go_opt=module=github.com/lstmrt/lstmrt/internal/tfpb lstmrt/tf.proto
