module github.com/lstmrt/lstmrt/bench/peers

go 1.26.0

replace github.com/lstmrt/lstmrt => ../..

require (
	github.com/alecthomas/kong v1.17.0
	github.com/lstmrt/lstmrt v0.0.0
	google.golang.org/protobuf v1.36.12
)

require (
	github.com/yalue/onnxruntime_go v1.27.0
	gonum.org/v1/gonum v0.17.0 // indirect
)
