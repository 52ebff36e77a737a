// Package lstmrt runs LSTMs that were trained elsewhere, on any CPU or an NVIDIA
// GPU, at any batch size and length.
//
// [Load] reads a file into an [rnn.Network], which is plain data. [New] compiles a
// network into a [Model], and [Open] does both. A Model runs batches, and gives a
// [Stream] for input that arrives step by step. [Save] writes a network.
//
// All numbers are float32, row-major and batch-major. Errors name settings by their
// command-line flags: --forget-bias is [WithForgetBias] here, and so on.
package lstmrt
