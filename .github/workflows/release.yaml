# docs/install.md lists the variables and secrets.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
      id-token: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      REGISTRY_PATH: ${{ vars.REGISTRY_PATH }}
      IMAGE: ${{ vars.REGISTRY }}/${{ vars.REGISTRY_PATH }}/unsnag
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check the settings and the tag
        id: release
        run: |
          : "${REGISTRY:?set this repository variable}" "${REGISTRY_PATH:?set this repository variable}"
          version=$(sed -n 's/^version: //p' charts/unsnag/Chart.yaml)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but charts/unsnag/Chart.yaml says $version." >&2
            exit 1
          fi
          echo "version=$version" >>"$GITHUB_OUTPUT"
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - uses: azure/setup-helm@v4
      - uses: docker/setup-buildx-action@v3
      - uses: sigstore/cosign-installer@v4.0.0
      - run: make dist
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          password: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      - uses: docker/build-push-action@v6
        id: image
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          sbom: true
          provenance: mode=max
          tags: ${{ env.IMAGE }}:${{ steps.release.outputs.version }}
          build-args: |
            VERSION=${{ steps.release.outputs.version }}
            REVISION=${{ github.sha }}
            SOURCE=${{ github.server_url }}/${{ github.repository }}
      - uses: anchore/sbom-action@v0
        with:
          image: ${{ env.IMAGE }}@${{ steps.image.outputs.digest }}
          output-file: dist/unsnag.spdx.json
          upload-artifact: false
          upload-release-assets: false
      - name: Push the chart, sign and release
        shell: bash
        env:
          VERSION: ${{ steps.release.outputs.version }}
          IMAGE_DIGEST: ${{ steps.image.outputs.digest }}
          GH_TOKEN: ${{ github.token }}
        run: |
          charts="$REGISTRY/$REGISTRY_PATH/charts"
          helm push "dist/unsnag-$VERSION.tgz" "oci://$charts" 2>&1 | tee "$RUNNER_TEMP/push.log"
          chart_digest=$(sed -n 's/^Digest: //p' "$RUNNER_TEMP/push.log")
          cosign sign --yes "$IMAGE@$IMAGE_DIGEST" "$charts/unsnag@$chart_digest"
          (cd dist && sha256sum unsnag.spdx.json >>SHA256SUMS)
          cosign sign-blob --yes --bundle dist/SHA256SUMS.sigstore.json dist/SHA256SUMS
          flags=(--verify-tag --generate-notes)
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/*
