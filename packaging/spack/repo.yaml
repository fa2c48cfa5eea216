repo:
  namespace: slate_linalg
