name: Ouroboros verify
description: Finds out whether a pull request keeps the behaviour of its Python code.
branding:
  icon: repeat
  color: green

inputs:
  path:
    description: The project's folder.
    default: .
  base:
    description: The branch or commit that the change started from. Their merge base is compared.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  candidate:
    description: The code after.
    default: ${{ github.event.pull_request.head.sha || github.sha }}
  budget:
    description: End after this long, with the rest unproven.
    default: 20m
  config:
    description: A settings file, in place of the project's own.
    default: ""
  python:
    description: The Python that runs Ouroboros, which uv finds or downloads. It must know the project's syntax.
    default: "3.14"
  fail-on-unproven:
    description: With false, an unproven change gives warnings and the job passes.
    default: "true"

outputs:
  verdict:
    description: preserved, changed (diverged or broken) or unproven.
    value: ${{ steps.verify.outputs.verdict }}

runs:
  using: composite
  steps:
    - name: Set up the sandbox
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" sandbox'
    - name: Install Ouroboros
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" install'
    - name: Verify
      id: verify
      shell: bash
      env:
        PROJECT: ${{ inputs.path }}
        BASE: ${{ inputs.base }}
        CANDIDATE: ${{ inputs.candidate }}
        BUDGET: ${{ inputs.budget }}
        CONFIG: ${{ inputs.config }}
        FAIL_ON_UNPROVEN: ${{ inputs.fail-on-unproven }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" verify'
