FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=devel
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make build VERSION=$VERSION && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /data /data
COPY --from=build /src/gateway /gateway
USER 65532:65532
# Listening beyond loopback needs GATEWAY_API_KEY or GATEWAY_JWT_SECRET.
ENV GATEWAY_LISTEN=:8080 GATEWAY_DATA_DIR=/data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/gateway"]
CMD ["serve"]
