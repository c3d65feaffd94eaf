name: reid-audit
description: Hold re-identification and place-recognition results to the figures in reid-audit.lock.

inputs:
  receipts:
    description: With "true", recompute the figures from the receipts. That needs no features.
    default: "false"
  lock:
    description: The path of the lock.
    default: reid-audit.lock
  verify:
    description: With "false", only install reid-audit, for later steps to run.
    default: "true"
  python-version:
    description: The Python that reid-audit runs on. The job's own Python is not changed.
    default: "3.12"

outputs:
  executable:
    description: The path of the installed reid-audit command.
    value: ${{ steps.install.outputs.executable }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    # Inputs reach the scripts as variables, so that their text is never read as commands.
    - id: install
      name: Install reid-audit from this action's checkout
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        environment="$RUNNER_TEMP/reid-audit"
        "$PYTHON" -I -m venv "$environment"
        programs="$environment/bin"
        if [ "$RUNNER_OS" = Windows ]; then programs="$environment/Scripts"; fi
        "$programs/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"
        echo "executable=$programs/reid-audit" >> "$GITHUB_OUTPUT"

    - name: Verify
      if: inputs.verify != 'false'
      shell: bash
      env:
        EXECUTABLE: ${{ steps.install.outputs.executable }}
        LOCK: ${{ inputs.lock }}
        RECEIPTS: ${{ inputs.receipts }}
      run: |
        arguments=(verify "--lock=$LOCK" --format markdown)
        if [ "$RECEIPTS" = true ]; then arguments+=(--receipts); fi
        "$EXECUTABLE" "${arguments[@]}" | tee -a "$GITHUB_STEP_SUMMARY"
