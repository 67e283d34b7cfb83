# The same image as `make image` gives, for those who have a container engine.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN make binaries PLATFORMS=linux-$TARGETARCH \
    && install -D dist/hawser-linux-$TARGETARCH /image/bin/hawser \
    && ln -s hawser /image/bin/huawei-cloud-controller-manager \
    && mkdir -p /image/usr/local/bin \
    && ln -s ../../../bin/hawser /image/usr/local/bin/oci-cloud-controller-manager

FROM scratch
COPY --from=build /image /
ENV PATH=/bin
USER 65532:65532
ENTRYPOINT ["/bin/hawser"]
