# An Application of this folder runs unsnag in PreSync and then a real `helm upgrade` in a Job.
apiVersion: v2
name: deploy-web
version: 1.0.0
dependencies:
  - name: unsnag
    version: 0.1.0
    repository: oci://registry.example.com/charts
