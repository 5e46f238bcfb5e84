FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/... \
    && mkdir /data

# weir links to glibc even without cgo, to load the embedded ClickHouse, so the static base would not do.
FROM gcr.io/distroless/base-debian13:nonroot
COPY --from=build /out/ /usr/local/bin/
# A new volume takes this folder's owner.
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
WORKDIR /data
CMD ["weir", "--help"]
