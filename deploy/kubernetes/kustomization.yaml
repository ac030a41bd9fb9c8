# kubectl create secret generic crawler --from-literal=CRAWLER_DB='mysql://user:password@db1,db2,db3/crawl'
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [nodes.yaml, metrics.yaml]
images:
  - name: mysql-crawler
    newName: registry.example.com/mysql-crawler # where you have pushed the image
    newTag: 0.1.0
