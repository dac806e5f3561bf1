- id: ouroboros-verify
  name: ouroboros verify
  description: Finds out whether the staged change keeps the code's behaviour.
  entry: ouroboros verify --staged
  language: python
  types: [python]
  pass_filenames: false
  require_serial: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: 3.2.0
