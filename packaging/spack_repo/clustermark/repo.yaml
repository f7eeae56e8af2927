repo:
  namespace: clustermark
  api: v2.0
