# Posts the metric diff on each pull request. The report reads only what git holds: no training, no DVC remote.
name: metrics

on: pull_request

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow_ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for PyTorch's CUDA libraries
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: .ci/run

  report:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    defaults:
      run:
        working-directory: "."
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
          pip install --constraint requirements.txt filelock platformdirs pydantic ruamel.yaml scipy typer
          pip install --no-deps .
      - name: Write the report
        run: |
          impasto report --base "$(git merge-base "$BASE" "$HEAD")" --head "$HEAD" --out "$RUNNER_TEMP/report.md" \
            --blob-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob"
          cat "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
      # A fork's token cannot comment; its report is in the job's summary.
      # All workflows comment under one account, so this one knows its own comment by the first line.
      - name: Post it
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          MARK: "<!-- impasto metrics of . -->"
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          { echo "$MARK"; cat "$RUNNER_TEMP/report.md"; } > "$RUNNER_TEMP/comment.md"
          gh api --paginate "$issues/$NUMBER/comments" > "$RUNNER_TEMP/comments.json"
          own=$(jq --slurp 'add | map(select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))))
            | .[0].id // empty' "$RUNNER_TEMP/comments.json")
          if [ -n "$own" ]; then
            gh api --silent --method PATCH "$issues/comments/$own" --field "body=@$RUNNER_TEMP/comment.md"
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field "body=@$RUNNER_TEMP/comment.md"
          fi
