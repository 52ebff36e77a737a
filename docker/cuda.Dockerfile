# docker build -f docker/cuda.Dockerfile -t lstmrt:cuda .
#
# These images hold cuDNN 9.10.2, the last that runs on Pascal cards such as the GTX 1050 Ti.
FROM nvidia/cuda:12.9.1-cudnn-devel-ubuntu24.04 AS build
COPY --from=golang:1.26 /usr/local/go /usr/local/go
ENV PATH=/usr/local/go/bin:$PATH CGO_ENABLED=1 CGO_CFLAGS="-O2 -I/usr/local/cuda/include"
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -tags cuda -trimpath -ldflags='-s -w' -o /lstmrt ./cmd/lstmrt

FROM nvidia/cuda:12.9.1-cudnn-runtime-ubuntu24.04
RUN apt-mark hold libcudnn9-cuda-12
COPY --from=build /lstmrt /usr/local/bin/lstmrt
USER 65532:65532
ENTRYPOINT ["lstmrt"]
