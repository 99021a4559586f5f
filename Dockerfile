# An image with the herdlab binary, the public root certificates and two empty folders.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Shards merge only with shards of the same version.
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/herdlab ./cmd/herdlab
# serve --tls writes its certificate in the temporary folder, and runs are saved in the working one.
RUN mkdir -p /folders/tmp /folders/herdlab && chmod 1777 /folders/tmp /folders/herdlab

FROM scratch
COPY --from=build /folders/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/herdlab /usr/local/bin/herdlab
ENV PATH=/usr/local/bin
USER 65532:65532
WORKDIR /herdlab
ENTRYPOINT ["herdlab"]
