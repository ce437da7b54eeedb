sources:
  api: true
