- id: ouroboros-verify
  name: ouroboros verify
  description: Finds out whether the staged change keeps the code's behaviour.
  entry: ouroboros verify --staged --if-python
  language: python
  always_run: true # pre-commit's own filters leave out deleted files
  pass_filenames: false
  require_serial: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: 3.2.0
