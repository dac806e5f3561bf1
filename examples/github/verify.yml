# Save as .github/workflows/verify.yml. It judges the pull requests that are labelled `refactoring`.
name: Behaviour

on:
  pull_request:
    # A label that is added later fires only `labeled`.
    types: [opened, synchronize, reopened, labeled]

permissions:
  contents: read

jobs:
  verify:
    if: contains(github.event.pull_request.labels.*.name, 'refactoring')
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      # It installs bubblewrap, and lifts AppArmor's refusal of it, on GitHub's own runners.
      - uses: your-organisation/ouroboros@main # where you keep Ouroboros
