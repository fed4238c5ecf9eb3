helmBinary: unsnag-helm

repositories:
  - name: example
    url: https://charts.example.com

releases:
  - name: web
    namespace: shop
    chart: example/web
    version: 2.0.0
    values:
      - greeting: hello
