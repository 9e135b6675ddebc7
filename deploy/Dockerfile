# From the checkout's root: docker build -f deploy/Dockerfile -t lenscol .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/lenscol ./cmd/lenscol && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/lenscol /usr/local/bin/
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# The default data folder, ./data, is then the volume, for the server and for client commands alike.
WORKDIR /
VOLUME /data
EXPOSE 4317 4318 4319 4320
ENTRYPOINT ["lenscol", "serve", "--otlp-grpc", ":4317", "--otlp-http", ":4318", "--http", ":4319", "--router-http", ":4320"]
