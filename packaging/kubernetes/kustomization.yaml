# kubectl create secret generic tocsin --from-file=kafka-password --from-file=pagerduty-key
# kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - service.yaml
  - disruption-budget.yaml
# A member does not reload. This name gets a hash of the file, so applying an edit restarts members one at a time.
configMapGenerator:
  - name: tocsin-topology
    files:
      - login-guard.toml
# Build the repository's Dockerfile, push the image, and put its name and tag here.
images:
  - name: tocsin
    newName: tocsin
    newTag: local
