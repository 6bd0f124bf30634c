# Posts the metric diff on each pull request. It reads only what git holds: no training, no DVC remote.
name: metrics

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: metrics-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  report:
    runs-on: ubuntu-latest
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      HEAD: ${{ github.event.pull_request.head.sha }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the little that the report needs
        run: |
          pip install --constraint requirements.txt pydantic ruamel.yaml typer
          pip install --no-deps .
      - name: Write the report
        run: |
          impasto report --base "$(git merge-base "$BASE" "$HEAD")" --head "$HEAD" --out "$RUNNER_TEMP/report.md" \
            --blob-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob"
          cat "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
      # A fork's token cannot comment; its report is in the job's summary.
      - name: Post it
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/report.md" --edit-last --create-if-none
