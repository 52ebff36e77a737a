// Package keraspb holds the fields of TensorFlow 2's messages that reading a Keras model
// needs. They are registered under lstmrt, so a program can link TensorFlow's own too.
package keraspb

//go:generate protoc --go_out=. --go_opt=module=github.com/lstmrt/lstmrt/internal/keraspb lstmrt/keras.proto
