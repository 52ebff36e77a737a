package rnn

// NewDense returns a dense layer with a bias, whose weights are zero until
// [Network.Randomize]. [Network.Validate] reports a size that is out of range.
func NewDense(name string, input, output int) *Dense {
	return &Dense{Name: name, Input: input, Output: output, Kernel: zeroMatrix(input, output), Bias: zeroMatrix(1, output)}
}

// NewEmbedding is [NewDense] for an embedding of so many token ids.
func NewEmbedding(name string, vocabulary, size int) *Embedding {
	return &Embedding{Name: name, Vocabulary: vocabulary, Size: size, Table: zeroMatrix(vocabulary, size)}
}

// zeroMatrix is empty for sizes that no layer can have.
func zeroMatrix(rows, columns int) []float32 {
	if min(rows, columns) < 1 || rows > MaxWeights/columns {
		return nil
	}
	return make([]float32, rows*columns)
}
