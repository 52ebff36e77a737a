module github.com/lstmrt/lstmrt/bench/peers

go 1.26.0

replace github.com/lstmrt/lstmrt => ../..

require (
	github.com/alecthomas/kong v1.17.0
	github.com/lstmrt/lstmrt v0.0.0
	google.golang.org/protobuf v1.36.12
)

require (
	github.com/golang/snappy v0.0.0-20180518054509-2e65f85255db // indirect
	github.com/google/renameio/v2 v2.0.2 // indirect
	github.com/nlpodyssey/safetensors v0.0.0-20250209183917-bfb01cc25f7c // indirect
	github.com/syndtr/goleveldb v1.0.0 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

require (
	github.com/yalue/onnxruntime_go v1.27.0
	gonum.org/v1/gonum v0.17.0 // indirect
)
