FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags="-s -w" -o /out/denopool ./cmd/denopool

FROM denoland/deno:bin-2.9.6 AS deno

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=deno /deno /usr/local/bin/
COPY --from=build /out/denopool /usr/local/bin/
RUN install -d -o 65532 -g 65532 -m 0700 /data
USER 65532:65532
# The server refuses this address until DENOPOOL_TOKEN is set too.
ENV DENOPOOL_LISTEN=0.0.0.0:9081 DENOPOOL_DATA=/data
VOLUME /data
EXPOSE 9081
ENTRYPOINT ["denopool"]
CMD ["serve"]
