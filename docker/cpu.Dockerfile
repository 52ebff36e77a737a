# docker build -f docker/cpu.Dockerfile -t lstmrt .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /lstmrt ./cmd/lstmrt

FROM scratch
COPY --from=build /lstmrt /lstmrt
USER 65532:65532
ENTRYPOINT ["/lstmrt"]
