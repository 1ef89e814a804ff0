- id: truestub-annotate
  name: truestub annotate
  description: Add return annotations that match what the code does.
  entry: truestub annotate
  language: python
  files: '\.pyw?$'
  # One process must see all the files, because a method's type depends on its overrides.
  require_serial: true
